#include "core/graph/train.h"

#include <algorithm>
#include <cmath>

#include "core/graph/codec_kinds.h"
#include "core/simd/distance.h"

namespace braid::graph {
namespace {

// Rounding a normal variable to 4 and 8 bits, as CodecModel::Header::error.
constexpr float kError4 = 0.11F;
constexpr float kError8 = 0.0105F;

// Under inner product a point's error counts in inverse proportion to its length, so where lengths differ,
// only the origin is near enough to the shortest points, those of rows yet to come included.
void find_centre(const SpaceShape& shape, MatrixView sample, CodecModel& model) {
    std::vector<double> sum(shape.kept);
    std::vector<double> lengths;
    for (size_t row = 0; row < sample.rows; ++row) {
        const double length = std::sqrt(simd::squared_norm(sample[row]));
        if (!std::isfinite(length) || (length == 0 && shape.metric == Metric::inner_product))
            continue;
        lengths.push_back(length);
        std::ranges::transform(sum, sample[row], sum.begin(), std::plus());
    }
    model.centre.assign(shape.kept, 0);
    if (lengths.empty())
        return;
    std::ranges::sort(lengths);
    const double short_length = lengths[lengths.size() / 20];
    model.header.query_length = static_cast<float>(short_length);
    if (shape.metric != Metric::inner_product || (lengths.size() > 1 && lengths.back() < 1.5 * short_length))
        std::ranges::transform(sum, model.centre.begin(),
                               [&](double x) { return x / static_cast<double>(lengths.size()); });
}

// The error that a code may have, as CodecModel::Header::error, before it moves a row's rank by a factor
// of e. The full table's neighbours are nearer than the sample's, by a power that the sample shows.
double tolerated_error(MatrixView sample, std::span<const float> centre, double rows) {
    constexpr size_t kProbes = 48;
    constexpr size_t kNear = 2;
    constexpr size_t kFar = 16;
    std::vector<double> near;
    std::vector<double> radii;
    double growth = 0;
    for (size_t probe = 0; probe < kProbes; ++probe) {
        const std::span<const float> point = sample[probe * sample.rows / kProbes];
        std::vector<double> distances;
        for (size_t row = 0; row < sample.rows; ++row)
            if (const double distance = simd::squared_l2(point, sample[row]);
                distance > 0 && std::isfinite(distance))
                distances.push_back(distance);
        if (distances.size() < kFar)
            continue;
        std::partial_sort(distances.begin(), distances.begin() + kFar, distances.end());
        near.push_back(distances[kNear - 1]);
        radii.push_back(simd::squared_l2(point, centre));
        growth += std::log(distances[kFar - 1] / distances[kNear - 1]) / std::log(1.0 * kFar / kNear);
    }
    if (near.empty())
        return 0;
    growth /= static_cast<double>(near.size());
    const double shrink = std::pow(10.0 / kNear * static_cast<double>(sample.rows) / rows, growth);
    std::vector<double> tolerated;
    for (size_t i = 0; i < near.size(); ++i) {
        const double distance = near[i] * std::min(shrink, 1.0);
        const double noise =
            2 * std::sqrt(radii[i] * std::min(radii[i], distance) / static_cast<double>(sample.dims));
        // A jump between clusters looks like fast growth, but says nothing of the gaps within one.
        tolerated.push_back(distance * std::min(growth, 0.25) / noise);
    }
    std::sort(tolerated.begin(), tolerated.end());
    return tolerated[tolerated.size() / 4];
}

Quantizer choose_quantizer(const SpaceShape& shape, Quantizer wanted, MatrixView sample,
                           std::span<const float> centre, double rows, size_t room) {
    const Quantizer finest = code_size_of(shape, Quantizer::none) <= room ? Quantizer::none : Quantizer::sq8;
    if (!shape.is_rotated || wanted == Quantizer::none)
        return finest;
    if (wanted == Quantizer::sq8 || wanted == Quantizer::sq4)
        return wanted;
    if (rows < kFewestToTrain)
        return finest;
    if (wanted == Quantizer::pq)
        return wanted;
    const double tolerated = tolerated_error(sample, centre, rows);
    if (kError4 < 0.4 * tolerated)
        return Quantizer::sq4;
    return kError8 < 0.6 * tolerated ? Quantizer::sq8 : finest;
}

void train_product(const SpaceShape& shape, MatrixView sample, CodecModel& model) {
    Matrix residuals(sample);
    for (size_t row = 0; row < sample.rows; ++row) {
        const double deviation = std::sqrt(simd::squared_l2(sample[row], model.centre) / shape.kept);
        const bool is_usable = deviation > 0 && std::isfinite(deviation);
        for (size_t i = 0; i < shape.kept; ++i)
            residuals[row][i] =
                is_usable ? static_cast<float>((sample[row][i] - model.centre[i]) / deviation) : 0;
    }
    constexpr int kIterations = 6;
    const auto quantizer = ProductQuantizer::train(residuals, product_shape(shape), kIterations);
    model.codebook.assign(quantizer.codebook().begin(), quantizer.codebook().end());
    // Rotated points look normal, and 256 codewords in four normal dimensions leave about this.
    model.header.error = 0.4F;
}

}  // namespace

size_t training_sample_size(const SpaceShape& shape, Quantizer wanted) {
    constexpr size_t kMostFloats = size_t{2} << 20;
    const size_t rows = wanted == Quantizer::pq ? 8192 : 2048;
    return shape.is_rotated ? std::min(rows, kMostFloats / shape.kept) : 32;
}

CodecModel train_codec(const SpaceShape& shape, Quantizer wanted, MatrixView sample, double rows,
                       size_t room) {
    CodecModel model;
    find_centre(shape, sample, model);
    model.header.quantizer = choose_quantizer(shape, wanted, sample, model.centre, rows, room);
    if (model.header.quantizer == Quantizer::none)
        model.centre.clear();
    else if (model.header.quantizer == Quantizer::pq)
        train_product(shape, sample, model);
    else
        model.header.error = model.header.quantizer == Quantizer::sq4 ? kError4 : kError8;
    return model;
}

float drift(const CodecModel& old, const CodecModel& fresh, MatrixView sample) {
    if (old.centre.empty() || fresh.centre.empty())
        return 0;
    double spread = 0;
    for (size_t row = 0; row < sample.rows; ++row)
        spread += simd::squared_l2(sample[row], fresh.centre) / static_cast<double>(sample.rows);
    const double moved = std::sqrt(simd::squared_l2(old.centre, fresh.centre) / spread);
    return std::isfinite(moved) ? static_cast<float>(moved) : 0;
}

}  // namespace braid::graph
