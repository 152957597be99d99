#include "core/lists/training.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.h"
#include "core/simd/distance.h"

namespace braid::lists {
namespace {

constexpr size_t kMaxDims = 64000;
constexpr double kListsPerRoot = 3.5;
constexpr size_t kMaxAutomaticLists = 32768;
// With so few dimensions, whole vectors are hardly larger than a row's other fields.
constexpr size_t kFewDims = 24;
constexpr size_t kDefaultTables = 4;
// A learned rotation is slower to apply than a random one, so it must take this much off the error.
constexpr double kOpqErrorShare = 0.85;
// ScaNN's weight, (d - 1) t^2 / (1 - t^2) - 1, suits neighbours whose cosine with the query is t or more.
constexpr double kNeighborCosine = 0.2;
// A row is unusually far from its centroid if this share of the sample was nearer.
constexpr double kUsualShare = 0.95;
// The sample also placed the centroids, so it lies closer to them than other rows do.
constexpr double kSampleAllowance = 1.1;

struct CodePlan {
    CodecKind codec;
    size_t bits = 0;
    size_t subvectors = 0;

    size_t group_rows() const { return bits == 4 ? simd::kGroupRows : 1; }
    size_t code_bytes(size_t dims) const {
        return codec == CodecKind::words ? 2 * dims
                                         : ((codec == CodecKind::bits ? dims : subvectors * bits) + 7) / 8;
    }
};

size_t capacity(const Design& design, size_t dims, const CodePlan& plan) {
    return BlockLayout(design.block_bytes, plan.code_bytes(dims), plan.group_rows(), design.filter_bytes)
        .capacity();
}

size_t most_subvectors(const Design& design, size_t bits) {
    const size_t rows = CodePlan{CodecKind::product, bits}.group_rows();
    return BlockLayout::longest_code(design.block_bytes, rows, design.filter_bytes) * 8 / bits;
}

// Whole vectors, or the signs of as many elements as fit.
CodePlan finest_code(const Design& design, size_t dims) {
    const CodePlan whole{design.metric == Metric::hamming ? CodecKind::bits : CodecKind::words};
    if (capacity(design, dims, whole) > 0)
        return whole;
    return {CodecKind::product, 4, std::min(dims, most_subvectors(design, 4))};
}

CodePlan planned_code(const Design& design, size_t dims) {
    const size_t bits = design.code_bits;
    // ALTER INDEX can set more than check_design allows, and that must not fail the insert that retrains.
    if (design.subvectors > 0)
        return {CodecKind::product, bits, std::min({design.subvectors, dims, most_subvectors(design, bits)})};
    const bool is_hashed = design.family == Family::lsh;
    if (design.family == Family::ivfflat || dims <= kFewDims || design.refinements >= (is_hashed ? 1 : 2))
        return finest_code(design, dims);
    const size_t bits_per_dim = is_hashed ? 1 : design.refinements == 0 ? 2 : 4;
    const size_t width = is_hashed ? Rotation(dims, 0).padded_dimensions() : dims;
    CodePlan plan{CodecKind::product, bits,
                  std::min(width * bits_per_dim / bits, most_subvectors(design, bits))};
    // Blocks hold whole groups. Use the room that they would leave empty, unless a code that is a little
    // shorter lets them hold another group.
    if (bits == 4 && !is_hashed && plan.subvectors > 0) {
        const auto filling = [&](size_t rows) {
            return 2 * BlockLayout::longest_code(design.block_bytes, rows, design.filter_bytes);
        };
        const size_t rows = capacity(design, dims, plan);
        const size_t shorter = filling(rows + simd::kGroupRows);
        plan.subvectors = 100 * shorter >= 85 * plan.subvectors ? shorter : std::min(dims, filling(rows));
    }
    return plan;
}

ModelData start_model(const Design& design, size_t dims, const CodePlan& plan) {
    const bool is_rotated =
        plan.codec == CodecKind::product && (dims >= Rotation::kMultiple || design.family == Family::lsh);
    return {{.dims = static_cast<uint32_t>(dims),
             .metric = design.metric,
             .codec = plan.codec,
             .rotation = is_rotated ? RotationKind::random : RotationKind::none,
             .code_bits = static_cast<uint8_t>(plan.bits),
             .subvectors = static_cast<uint32_t>(plan.subvectors)}};
}

std::vector<float> to_vector(std::span<const float> values) {
    return {values.begin(), values.end()};
}

// A model whose lists share one origin, with a codec that needs no training.
ModelData model_around(const Design& design, std::span<const float> origin, const CodePlan& plan) {
    ModelData data = start_model(design, origin.size(), plan);
    const Transform transform(data);
    data.centroids = to_vector(transform.apply(Matrix(MatrixView::of_row(origin)))[0]);
    if (plan.codec == CodecKind::product)
        data.codebook = to_vector(sign_quantizer(transform.width(), plan.subvectors).codebook());
    return data;
}

ModelData hashing_model(const Design& design, size_t rows, MatrixView sample) {
    const CodePlan plan = planned_code(design, sample.dims);
    ModelData data = model_around(design, mean_row(sample), plan);
    // Each bucket takes at least a block, so a small table uses only the first of the bits that were asked
    // for.
    const size_t bucket_rows =
        design.hash_bits > 0 ? 16 : std::max<size_t>(64, capacity(design, sample.dims, plan));
    const size_t fitting = std::max<size_t>(2, std::bit_width(rows / bucket_rows)) - 1;
    data.shape.hash_bits = std::min<size_t>(fitting, design.hash_bits > 0 ? design.hash_bits : kMaxHashBits);
    const size_t tables = design.tables > 0 ? design.tables : kDefaultTables;
    data.planes = to_vector(random_planes(tables * data.shape.hash_bits, data.centroids.size(), 1).values());
    return data;
}

Matrix unit_rows(Matrix rows) {
    for (size_t row = 0; row < rows.rows(); ++row)
        simd::scale(rows[row], unit_factor(std::sqrt(simd::inner_product(rows[row], rows[row]))));
    return rows;
}

// A sample's rows, as offsets from their nearest centroids.
struct Residuals {
    std::vector<uint32_t> nearest;
    Matrix offsets;
    std::vector<double> squares;

    Residuals(MatrixView sample, MatrixView centroids) : nearest(sample.rows), offsets(sample) {
        CentroidFinder(centroids).assign(sample, nearest.data());
        for (size_t row = 0; row < sample.rows; ++row) {
            simd::add_scaled(sample[row], -1, centroids[nearest[row]].data(), offsets[row].data());
            squares.push_back(simd::inner_product(offsets[row], offsets[row]));
        }
    }
};

template <class T>
T quantile(std::vector<T> values, double share) {
    const auto place = values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size()));
    std::ranges::nth_element(values, place);
    return *place;
}

// A limit is a multiple of the list's own spread, so that a wide list keeps its rows. Searches pay for the
// strays, so the multiple leaves very few of the sample out, unless they are far out.
std::vector<float> stray_limits(const Clusters& clusters, const Residuals& sample) {
    constexpr double kKeptShare = 0.998;
    constexpr double kFarOut = 2.5;
    const float median = std::max(quantile(clusters.spreads, 0.5), std::numeric_limits<float>::min());
    std::vector<double> spreads;
    for (size_t list = 0; list < clusters.spreads.size(); ++list) {
        const double rounding = kRounding * simd::squared_norm(clusters.centroids[list]);
        spreads.push_back(std::max(clusters.spreads[list], median) + rounding);
    }
    std::vector<double> ratios(sample.squares.size());
    for (size_t row = 0; row < sample.squares.size(); ++row)
        ratios[row] = std::max(1.0, sample.squares[row] / spreads[sample.nearest[row]]);
    const double ratio =
        std::min(kSampleAllowance * quantile(ratios, kKeptShare), kFarOut * quantile(ratios, kUsualShare));
    std::vector<float> limits(spreads.size());
    std::ranges::transform(spreads, limits.begin(), [&](double spread) { return ratio * spread; });
    return limits;
}

// Trains the codebook, and returns the mean squared error of its inner products with vectors like queries.
double train_codebook(ModelData& data, const Matrix& unrotated, MatrixView sample) {
    const Transform rotation(data);
    const bool is_product = data.shape.metric == Metric::inner_product;
    const Matrix residuals = rotation.apply(unrotated);
    const ProductShape shape{static_cast<uint32_t>(rotation.width()), data.shape.subvectors,
                             data.shape.code_bits};
    constexpr int kIterations = 9;
    const auto quantizer = ProductQuantizer::train(residuals, shape, kIterations);
    data.codebook = to_vector(quantizer.codebook());

    constexpr size_t kQueries = 64;
    const Matrix queries = is_product ? unit_rows(rotation.apply(Matrix(sample.slice(0, kQueries))))
                                      : Matrix(residuals.view().slice(0, kQueries));
    Matrix errors(residuals.view().slice(queries.rows(), 512));
    std::vector<uint8_t> code(quantizer.code_bytes());
    std::vector<float> decoded(errors.dims());
    for (size_t row = 0; row < errors.rows(); ++row) {
        quantizer.encode(errors[row].data(), code.data());
        quantizer.decode(code.data(), decoded.data());
        simd::add_scaled(errors[row], -1, decoded.data(), errors[row].data());
    }
    Matrix products(errors.rows(), queries.rows());
    simd::inner_products(errors, simd::PackedMatrix(queries), products.values().data());
    return simd::squared_norm(products.values());
}

void train_product_codec(const Design& design, MatrixView sample, const Matrix& residuals, ModelData& data) {
    const size_t dims = sample.dims;
    if (design.metric == Metric::inner_product && design.is_anisotropic) {
        constexpr double kSquared = kNeighborCosine * kNeighborCosine;
        data.shape.parallel_weight =
            std::max(0.0, static_cast<double>(dims - 1) * kSquared / (1 - kSquared) - 1);
    }
    const double plain_error = design.opq == true ? 0 : train_codebook(data, residuals, sample);
    if (design.opq.value_or(dims <= kMaxWholeRotation)) {
        ModelData learned = data;
        learned.shape.rotation = RotationKind::learned;
        learned.rotation =
            learn_rotation(residuals, {data.shape.dims, data.shape.subvectors, data.shape.code_bits});
        if (train_codebook(learned, residuals, sample) < kOpqErrorShare * plain_error || design.opq == true)
            data = std::move(learned);
    }
}

}  // namespace

void check_design(const Design& design, size_t dims) {
    if (dims == 0 || dims > kMaxDims)
        throw Error(kLimitExceeded,
                    strformat("cannot index %zu dimensions: the limits are 1 and %zu", dims, kMaxDims));
    const size_t most = std::min(dims, most_subvectors(design, design.code_bits));
    if (most == 0 || most_subvectors(design, 4) == 0)
        throw Error(kLimitExceeded, "the filter columns leave no room for a vector's code");
    if (design.subvectors > most)
        throw Error(kInvalidParameter,
                    strformat("value %zu out of bounds for option \"subvectors\"", design.subvectors))
            .with_detail(strformat("With %zu dimensions and %zu bits, at most %zu fit.", dims,
                                   design.code_bits, most));
}

bool can_refine(const Design& design, size_t dims) {
    Design finer = design;
    ++finer.refinements;
    return planned_code(finer, dims).code_bytes(dims) > planned_code(design, dims).code_bytes(dims);
}

size_t planned_centroids(const Design& design, size_t dims, size_t rows, size_t memory) {
    if (design.family == Family::lsh || rows < kLeastTrainingRows)
        return 0;
    if (design.lists > 0)
        return std::min(design.lists, rows);
    // Each list ends in a block that is half empty, so short lists waste space.
    const size_t least_rows = std::max<size_t>(64, 2 * capacity(design, dims, planned_code(design, dims)));
    const auto by_root = static_cast<size_t>(kListsPerRoot * std::sqrt(static_cast<double>(rows)));
    return std::clamp<size_t>(std::min({by_root, rows / least_rows, memory / training_bytes(1, dims)}), 1,
                              kMaxAutomaticLists);
}

size_t planned_sample(const Design& design, size_t dims) {
    const CodePlan plan = planned_code(design, dims);
    if (design.family == Family::lsh || plan.codec != CodecKind::product)
        return std::clamp<size_t>(2'000'000 / dims, 30, 1000);
    // Wide vectors get fewer rows, to bound the time and the memory.
    return plan.bits == 4 ? std::clamp<size_t>(2'000'000 / dims, 200, 3000)
                          : std::clamp<size_t>(3'000'000 / dims, 300, 8000);
}

ModelData untrained_model(const Design& design, std::span<const float> origin) {
    ModelData data = model_around(design, origin, finest_code(design, origin.size()));
    data.spreads = {0};
    return data;
}

bool can_train(const Design& design, size_t rows, MatrixView sample, const Clusters& clusters) {
    return rows >= kLeastTrainingRows && sample.rows > 0 &&
           (design.family == Family::lsh || !clusters.spreads.empty());
}

ModelData train_model(const Design& design, size_t rows, MatrixView sample, const Clusters& clusters) {
    if (design.family == Family::lsh)
        return hashing_model(design, rows, sample);
    ModelData data = start_model(design, sample.dims, planned_code(design, sample.dims));
    Residuals residuals(sample, clusters.centroids);
    data.shape.usual_squares =
        static_cast<float>(kSampleAllowance * quantile(residuals.squares, kUsualShare));
    if (data.shape.codec == CodecKind::product) {
        train_product_codec(design, sample, unit_rows(std::move(residuals.offsets)), data);
        // Rotating a large common offset would round the differences away. Inner products depend on it,
        // though.
        if (design.metric != Metric::inner_product)
            data.mean = mean_row(clusters.centroids);
    }
    data.centroids = to_vector(Transform(data).apply(clusters.centroids).values());
    data.spreads = clusters.spreads;
    data.stray_limits = stray_limits(clusters, residuals);
    const size_t lists = data.spreads.size();
    data.stray_origin = mean_row({data.centroids.data(), lists, data.centroids.size() / lists});
    return data;
}

}  // namespace braid::lists
