// Rows of floats, one after another.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace braid {

struct MatrixView {
    const float* data = nullptr;
    size_t rows = 0;
    size_t dims = 0;

    static MatrixView of_row(std::span<const float> row) { return {row.data(), 1, row.size()}; }

    std::span<const float> operator[](size_t row) const { return {data + row * dims, dims}; }
    // Up to `count` rows: fewer at the end.
    MatrixView slice(size_t first, size_t count) const {
        return {data + first * dims, count < rows - first ? count : rows - first, dims};
    }
};

class Matrix {
public:
    Matrix() = default;
    Matrix(size_t rows, size_t dims) : values_(rows * dims), dims_(dims) {}
    Matrix(std::vector<float> values, size_t dims) : values_(std::move(values)), dims_(dims) {}
    explicit Matrix(MatrixView view)
        : values_(view.data, view.data + view.rows * view.dims), dims_(view.dims) {}

    size_t rows() const { return dims_ == 0 ? 0 : values_.size() / dims_; }
    size_t dims() const { return dims_; }
    std::span<float> values() { return values_; }
    std::span<const float> values() const { return values_; }
    std::span<float> operator[](size_t row) { return {values_.data() + row * dims_, dims_}; }
    std::span<const float> operator[](size_t row) const { return {values_.data() + row * dims_, dims_}; }

    MatrixView view() const { return {values_.data(), rows(), dims_}; }
    operator MatrixView() const { return view(); }  // NOLINT(google-explicit-constructor): as vector to span

    void append(std::span<const float> rows) { values_.insert(values_.end(), rows.begin(), rows.end()); }
    void resize(size_t rows) { values_.resize(rows * dims_); }
    void reserve(size_t rows) { values_.reserve(rows * dims_); }

private:
    std::vector<float> values_;
    size_t dims_ = 0;
};

}  // namespace braid
