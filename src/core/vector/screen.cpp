#include "core/vector/screen.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/cluster/kmeans.h"
#include "core/error.h"
#include "core/simd/distance.h"
#include "core/simd/threshold.h"

namespace braid {
namespace {

constexpr float kNoNeed = std::numeric_limits<float>::lowest();

// Products of vectors of such lengths neither overflow nor vanish.
bool is_ordinary(double length) {
    return length > 1e-15 && length < 1e15;
}

}  // namespace

// The bound covers the worst case of our sum and of the operator's.
Screen::Screen(Metric metric, Matrix queries)
    : metric_(metric),
      rounding_(static_cast<float>(queries.dims() + 32) * std::numeric_limits<float>::epsilon()),
      centre_(mean_row(queries)),
      needs_(queries.rows(), kNoNeed) {
    for (size_t query = 0; query < queries.rows(); ++query)
        lengths_.push_back(prepare(queries[query], true));
    queries_ = simd::PackedMatrix(queries);
}

// Centres or normalizes, and returns the length before normalizing. A vector whose length is not ordinary
// becomes zeros, and is never ruled out.
double Screen::prepare(std::span<float> vector, bool is_query) const {
    if (metric_ == Metric::l2)
        simd::add_scaled(vector, -1, centre_.data(), vector.data());
    const double length = std::sqrt(simd::inner_product(vector, vector));
    if (!is_ordinary(length))
        std::ranges::fill(vector, 0);
    else if (metric_ == Metric::cosine || (metric_ == Metric::inner_product && is_query))
        simd::scale(vector, static_cast<float>(1 / length));
    return length;
}

void Screen::set_limit(size_t query, double distance) {
    const double length = lengths_[query];
    double need = 1 - distance;
    if (metric_ == Metric::l2)
        need = (length * length * (1 - rounding_) - distance * distance * (1 + rounding_)) / 2;
    else if (metric_ == Metric::inner_product)
        need = -distance / length;
    needs_[query] = is_ordinary(length) && std::abs(need) < 1e35 ? static_cast<float>(need) : kNoNeed;
}

void Screen::run(Matrix& rows, FunctionRef<void(size_t, size_t)> visit) {
    std::vector<float> row_needs;
    for (size_t row = 0; row < rows.rows(); ++row) {
        const double length = prepare(rows[row], false);
        const double need = metric_ == Metric::l2       ? length * length * (1 - rounding_) / 2
                            : metric_ == Metric::cosine ? -2 * rounding_
                                                        : -2 * rounding_ * length;
        row_needs.push_back(is_ordinary(length) ? static_cast<float>(need) : kNoNeed);
    }
    const size_t count = needs_.size();
    products_.resize(rows.rows() * count);
    simd::inner_products(rows, queries_, products_.data());

    std::vector<float> kept(count + simd::kKeepSlack);
    std::vector<uint32_t> passed(kept.size());
    for (size_t row = 0; row < rows.rows(); ++row) {
        check_interrupts();
        const std::span<float> shortfalls(&products_[row * count], count);
        simd::add_scaled(needs_, -1, shortfalls.data(), shortfalls.data());
        const size_t passes = simd::keep_below(shortfalls, -row_needs[row], kept.data(), passed.data());
        for (size_t i = 0; i < passes; ++i)
            visit(row, passed[i]);
    }
}

}  // namespace braid
