// For exact search of many queries at once: one matrix product rules out nearly all pairs of a row and a
// query.
#pragma once

#include <span>
#include <vector>

#include "core/base/function_ref.h"
#include "core/simd/matrix.h"
#include "core/vector/metric.h"

namespace braid {

class Screen {
public:
    static bool supports(Metric metric) { return metric <= Metric::cosine; }

    Screen(Metric metric, Matrix queries);

    // From now on, the query wants only rows nearer than this, as its operator measures.
    void set_limit(size_t query, double distance);
    // Calls `visit` for every pair whose distance may be under the query's limit, whatever the rounding.
    // `visit` may lower limits. The rows are overwritten.
    void run(Matrix& rows, FunctionRef<void(size_t row, size_t query)> visit);

private:
    double prepare(std::span<float> vector, bool is_query) const;

    Metric metric_;
    float rounding_;  // of a product, relative to the lengths of its factors
    std::vector<float> centre_;
    std::vector<double> lengths_;
    simd::PackedMatrix queries_;
    // A pair is ruled out if its product is under the query's need plus the row's.
    std::vector<float> needs_;
    std::vector<float> products_;
};

}  // namespace braid
