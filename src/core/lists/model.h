// A model is all that is fixed about a set of lists: a transform, then a partitioner and a codec that both
// work on transformed vectors.
//
// Distances here are squared L2 (between unit vectors for cosine, so twice the cosine distance), the
// negated inner product, or the Hamming distance.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/lists/codec.h"
#include "core/lists/layout.h"
#include "core/lists/partitioner.h"
#include "core/quantize/opq.h"
#include "core/quantize/rotation.h"

namespace braid::lists {

inline constexpr uint32_t kMaxHashBits = 16;
inline constexpr uint32_t kMaxTables = 64;

enum class CodecKind : uint8_t { words, bits, product };
enum class RotationKind : uint8_t { none, random, learned };

struct ModelShape {
    uint32_t dims = 0;
    Metric metric = Metric::l2;
    CodecKind codec = CodecKind::words;
    RotationKind rotation = RotationKind::none;
    uint8_t code_bits = 0;
    uint32_t subvectors = 0;
    uint32_t hash_bits = 0;  // 0 for lists around centroids
    float parallel_weight = 0;
    // Few of the rows that it was trained on had a greater squared residual.
    float usual_squares = std::numeric_limits<float>::infinity();
};

// What training makes and storage keeps.
struct ModelData {
    ModelShape shape;
    std::vector<float> mean{};  // subtracted before the rotation; empty for none
    std::vector<float> rotation{};
    std::vector<float> centroids{};  // for hashing, the one origin of all lists
    std::vector<float> spreads{};
    std::vector<float> planes{};
    std::vector<float> codebook{};
    // For each centroid, the squared residual beyond which a row is a stray. Empty for none.
    std::vector<float> stray_limits{};
    std::vector<float> stray_origin{};

    // With the list of strays.
    size_t lists() const {
        if (shape.hash_bits > 0)
            return planes.size() / centroids.size() / shape.hash_bits << shape.hash_bits;
        return spreads.size() + (stray_limits.empty() ? 0 : 1);
    }
    std::vector<std::byte> serialize() const;
    static ModelData parse(std::span<const std::byte> bytes);
};

class Transform {
public:
    explicit Transform(const ModelData& data);

    size_t width() const { return random_ ? random_->padded_dimensions() : dims_; }
    Matrix apply(Matrix rows) const;

private:
    size_t dims_;
    std::vector<float> mean_;
    std::optional<Rotation> random_;
    std::optional<LearnedRotation> learned_;
};

// Under cosine, every vector passes through this before any other use.
void normalize_for(Metric metric, std::span<float> vector);

double model_distance(Metric metric, std::span<const float> a, std::span<const float> b);

// Rows on their way into lists.
struct RowBatch {
    Matrix vectors;
    std::vector<RowAddress> addresses{};
    std::vector<std::byte> filters{};
    // They came after the model was trained and measured.
    bool are_new = false;

    void add(std::span<const float> vector, RowAddress address, std::span<const std::byte> filter_bytes);
    void clear();
};

// Each row's record, and the lists of all tables that it goes to.
struct EncodedRows {
    std::vector<std::byte> records;
    std::vector<uint32_t> lists;
    // How many rows are unusually far from their centroid.
    size_t outliers = 0;
};

class Model {
public:
    // Throws if the parts of `data` do not fit each other.
    Model(ModelData data, size_t block_bytes, size_t filter_bytes);

    const ModelShape& shape() const { return shape_; }
    const Transform& transform() const { return transform_; }
    const Partitioner& partitioner() const { return *partitioner_; }
    const Codec& codec() const { return *codec_; }
    const BlockLayout& layout() const { return layout_; }

    // The order of the lists says little about a row that is far from every centroid. Such a stray goes to
    // one more list, after the partitioner's.
    bool has_stray_list() const { return !stray_limits_.empty(); }
    uint32_t stray_list() const { return static_cast<uint32_t>(stray_limits_.size()); }
    float stray_limit(uint32_t list) const { return stray_limits_[list]; }
    size_t lists() const { return partitioner_->lists() + (has_stray_list() ? 1 : 0); }
    // What the list's rows are stored as offsets from.
    std::span<const float> origin(uint32_t list) const {
        return has_stray_list() && list == stray_list() ? stray_origin_ : partitioner_->origin(list);
    }

    // Whether errors are statistical. If not, they are bounds that hold.
    bool is_lossy() const { return shape_.codec == CodecKind::product; }

    // Whether a distance is worked out from the query's offset from the list's origin.
    bool compares_offsets() const {
        return shape_.metric != Metric::inner_product && shape_.codec != CodecKind::bits;
    }
    // Whether the list's codes are compared with the query itself, so that one table serves all such lists.
    bool shares_table(uint32_t list) const { return shares_table_[list]; }

    // Appends to `out`. Cancellable.
    void encode(const RowBatch& rows, EncodedRows& out) const;

private:
    ModelShape shape_;
    Transform transform_;
    std::vector<bool> shares_table_;
    std::unique_ptr<Partitioner> partitioner_;
    std::unique_ptr<Codec> codec_;
    BlockLayout layout_;
    std::vector<float> stray_limits_;
    std::vector<float> stray_origin_;
};

// What float arithmetic may add to a distance, relative to the terms that it is summed from.
inline constexpr float kRounding = 2e-5F;
// Distances under this are too small for floats to tell apart.
inline constexpr float kLeastDistance = 1e-30F;

}  // namespace braid::lists
