#include "core/lists/model.h"

#include <algorithm>
#include <cmath>

#include "core/base/bytes.h"
#include "core/error.h"
#include "core/simd/distance.h"
#include "core/simd/elementwise.h"

namespace braid::lists {
namespace {

constexpr float kWellPastUsual = 1.1F;

constexpr uint64_t kRotationSeed = 0x1157;

constexpr std::vector<float> ModelData::*kArrays[] = {
    &ModelData::mean,   &ModelData::rotation, &ModelData::centroids,    &ModelData::spreads,
    &ModelData::planes, &ModelData::codebook, &ModelData::stray_limits, &ModelData::stray_origin};

void require(bool is_valid) {
    if (!is_valid)
        throw Error(kIndexCorrupted, "the index's trained model is not valid").with_hint("REINDEX it.");
}

std::unique_ptr<Partitioner> make_partitioner(ModelData& data, size_t width) {
    if (const size_t bits = data.shape.hash_bits; bits > 0) {
        const size_t planes = data.planes.size() / width;
        require(bits <= kMaxHashBits && planes >= bits && planes % bits == 0 && planes / bits <= kMaxTables &&
                data.centroids.size() == width);
        return make_hash_partitioner({data.planes.data(), planes, width}, bits, std::move(data.centroids));
    }
    require(!data.spreads.empty() && data.centroids.size() == data.spreads.size() * width);
    return make_centroid_partitioner(Matrix(std::move(data.centroids), width), std::move(data.spreads),
                                     data.shape.metric);
}

// A table is rounded in proportion to the vector that it is made from. A query's own table will do for a list
// if its codes are coarse, and its origin is not much farther from zero than from its rows.
// Stored biases depend on the answer, so this rule is part of the format, and sums alike on every processor.
std::vector<bool> lists_sharing_table(const ModelData& data, size_t width) {
    constexpr float kFarOrigin = 8;
    constexpr size_t kFineBitsPerDim = 3;
    const ModelShape& shape = data.shape;
    const bool is_coarse = shape.codec == CodecKind::product &&
                           size_t{shape.subvectors} * shape.code_bits < kFineBitsPerDim * width;
    std::vector<bool> shares(data.spreads.size());
    const MatrixView origins{data.centroids.data(), data.centroids.size() / width, width};
    for (size_t list = 0; is_coarse && list < std::min(shares.size(), origins.rows); ++list) {
        double squares = 0;
        for (const double element : origins[list])
            squares += element * element;
        shares[list] = squares < kFarOrigin * data.spreads[list];
    }
    return shares;
}

std::unique_ptr<Codec> make_codec(ModelData& data, size_t width) {
    const ModelShape& shape = data.shape;
    if (shape.codec == CodecKind::words)
        return make_word_codec(width);
    if (shape.codec == CodecKind::bits)
        return make_bit_codec(width);
    require(shape.codec == CodecKind::product);
    const ProductShape product{static_cast<uint32_t>(width), shape.subvectors, shape.code_bits};
    return make_product_codec({product, std::move(data.codebook)}, shape.parallel_weight);
}

}  // namespace

std::vector<std::byte> ModelData::serialize() const {
    std::vector<std::byte> bytes;
    append_bytes(bytes, std::span(&shape, 1));
    for (const auto array : kArrays) {
        const uint64_t count = (this->*array).size();
        append_bytes(bytes, std::span(&count, 1));
        append_bytes(bytes, std::span(this->*array));
    }
    return bytes;
}

ModelData ModelData::parse(std::span<const std::byte> bytes) {
    ModelData data{};
    require(take_bytes(bytes, std::span(&data.shape, 1)));
    for (const auto array : kArrays) {
        uint64_t count = 0;
        require(take_bytes(bytes, std::span(&count, 1)) && count <= bytes.size() / sizeof(float));
        (data.*array).resize(count);
        require(take_bytes(bytes, std::span(data.*array)));
    }
    require(data.shape.dims > 0 && data.shape.dims <= data.centroids.size());
    return data;
}

Transform::Transform(const ModelData& data) : dims_(data.shape.dims), mean_(data.mean) {
    require(mean_.empty() || mean_.size() == dims_);
    if (data.shape.rotation == RotationKind::random)
        random_.emplace(dims_, kRotationSeed);
    if (data.shape.rotation == RotationKind::learned)
        learned_.emplace(dims_, data.rotation);
}

Matrix Transform::apply(Matrix rows) const {
    for (size_t row = 0; row < rows.rows() && !mean_.empty(); ++row)
        simd::add_scaled(rows[row], -1, mean_.data(), rows[row].data());
    if (learned_)
        return learned_->apply(rows);
    if (!random_)
        return rows;
    Matrix rotated(0, width());
    rotated.reserve(rows.rows());
    std::vector<float> vector;
    for (size_t row = 0; row < rows.rows(); ++row) {
        vector.assign(rows[row].begin(), rows[row].end());
        random_->apply(vector);
        rotated.append(vector);
    }
    return rotated;
}

void normalize_for(Metric metric, std::span<float> vector) {
    if (metric != Metric::cosine)
        return;
    const double length = std::sqrt(simd::inner_product(vector, vector));
    if (const float factor = unit_factor(length); factor != 0)
        simd::scale(vector, factor);
    else if (length > 0)
        simd::elementwise<float>().scale(UnalignedSpan<float>(vector), 1 / length, vector.data());
}

double model_distance(Metric metric, std::span<const float> a, std::span<const float> b) {
    return metric == Metric::inner_product ? -simd::inner_product(a, b) : simd::squared_l2(a, b);
}

void RowBatch::add(std::span<const float> vector, RowAddress address,
                   std::span<const std::byte> filter_bytes) {
    vectors.append(vector);
    addresses.push_back(address);
    filters.insert(filters.end(), filter_bytes.begin(), filter_bytes.end());
}

void RowBatch::clear() {
    vectors.resize(0);
    addresses.clear();
    filters.clear();
}

Model::Model(ModelData data, size_t block_bytes, size_t filter_bytes)
    : shape_(data.shape),
      transform_(data),
      shares_table_(lists_sharing_table(data, transform_.width())),
      partitioner_(make_partitioner(data, transform_.width())),
      codec_(make_codec(data, transform_.width())),
      layout_(block_bytes, codec_->code_bytes(), codec_->group_rows(), filter_bytes),
      stray_limits_(std::move(data.stray_limits)),
      stray_origin_(std::move(data.stray_origin)) {
    require(layout_.capacity() > 0);
    require(!has_stray_list() || (shape_.hash_bits == 0 && stray_limits_.size() == partitioner_->lists() &&
                                  stray_origin_.size() == transform_.width()));
    shares_table_.resize(lists());
    if (!compares_offsets())
        shares_table_.assign(shares_table_.size(), true);
}

// With the query's offset u from the origin and the row's residual r, a squared distance is
// |u|^2 + |r|^2 - 2<u, r>. Only the last term is estimated, and its error shrinks with both vectors.
// Where the table is made from the query q = u + origin, the row stores the difference that this makes.
void Model::encode(const RowBatch& rows, EncodedRows& out) const {
    const Matrix vectors = transform_.apply(rows.vectors);
    const size_t tables = partitioner_->tables();
    const size_t known = out.lists.size() / tables;
    out.lists.resize((known + vectors.rows()) * tables);
    out.records.resize((known + vectors.rows()) * layout_.record_bytes());
    partitioner_->assign(vectors, out.lists.data() + known * tables);

    std::vector<float> residual(vectors.dims());
    for (size_t row = 0; row < vectors.rows(); ++row) {
        check_interrupts();
        std::byte* record = &out.records[(known + row) * layout_.record_bytes()];
        uint32_t& list = out.lists[(known + row) * tables];
        const auto take_residual = [&] {
            simd::add_scaled(vectors[row], -1, origin(list).data(), residual.data());
            return simd::inner_product(residual, residual);
        };
        double squares = take_residual();
        // A wide list has room for rows in a new direction, whose products its centroid does not foretell.
        const bool may_hide = rows.are_new && shape_.metric == Metric::inner_product &&
                              squares > kWellPastUsual * shape_.usual_squares;
        const bool is_stray = has_stray_list() && (squares > stray_limits_[list] || may_hide);
        out.outliers += is_stray || squares > shape_.usual_squares;
        if (is_stray) {
            list = stray_list();
            squares = take_residual();
        }
        const auto length = static_cast<float>(std::sqrt(squares));
        const Codec::Fit fit = codec_->encode(residual, length, vectors[row], record);

        const float error = fit.error + kRounding * length;
        RowTerms terms{static_cast<float>(squares) * (1 - kRounding), -2 * fit.scale, 2 * error};
        if (shape_.codec == CodecKind::bits)
            terms = {0, 1, 0};
        else if (shape_.metric == Metric::inner_product)
            terms = {0, -fit.scale, error};
        else if (shares_table(list))
            terms.bias += 2 * fit.scale * static_cast<float>(simd::inner_product(origin(list), residual));
        layout_.finish_record(record, terms, rows.addresses[row],
                              rows.filters.data() + row * layout_.filter_bytes());
    }
}

}  // namespace braid::lists
