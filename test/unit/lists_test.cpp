#include "simd_targets.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/error.h"
#include "core/lists/calibration.h"
#include "core/lists/training.h"
#include "random_rows.h"

namespace braid::test {
namespace {

using namespace lists;

constexpr size_t kBlockBytes = 8000;

// Pairs of unit vectors at the given angle, in random directions.
Matrix pairs_at(double angle, size_t pairs, size_t dims) {
    Matrix rows = normal_rows(2 * pairs, dims, 7);
    for (size_t pair = 0; pair < pairs; ++pair) {
        const std::span<float> a = rows[2 * pair];
        const std::span<float> b = rows[2 * pair + 1];
        normalize_for(Metric::cosine, a);
        simd::add_scaled(b, -static_cast<float>(plain_product(a, b)), a.data(), b.data());
        normalize_for(Metric::cosine, b);
        simd::scale(b, static_cast<float>(std::sin(angle)));
        simd::add_scaled(b, static_cast<float>(std::cos(angle)), a.data(), b.data());
    }
    return rows;
}

// The share of pairs that meet in a bucket of some table, over many draws of the planes.
double meeting_rate(double angle, size_t bits, size_t tables) {
    constexpr size_t kDims = 48;
    constexpr size_t kPairs = 100;
    constexpr size_t kDraws = 60;
    const Matrix rows = pairs_at(angle, kPairs, kDims);
    std::vector<uint32_t> buckets(rows.rows() * tables);
    size_t met = 0;
    for (size_t draw = 0; draw < kDraws; ++draw) {
        make_hash_partitioner(random_planes(bits * tables, kDims, 100 + draw), bits, {})
            ->assign(rows, buckets.data());
        for (const uint32_t* pair = buckets.data(); pair != buckets.data() + buckets.size();
             pair += 2 * tables)
            met += !std::equal(pair, pair + tables, pair + tables, std::not_equal_to());
    }
    return static_cast<double>(met) / (kPairs * kDraws);
}

TEST(Hashing, OnePlaneCollidesAtOneMinusAngleOverPi) {
    for (const double angle : {0.1, 0.7, 1.5, 2.6})
        EXPECT_NEAR(meeting_rate(angle, 1, 1), 1 - angle / std::numbers::pi, 0.02) << angle;
}

TEST(Hashing, BitsAreAndedAndTablesOred) {
    for (const double angle : {0.3, 0.8, 1.3}) {
        for (const auto& [bits, tables] : {std::pair{4, 1}, {4, 6}, {10, 8}}) {
            const double in_one_table = std::pow(1 - angle / std::numbers::pi, bits);
            EXPECT_NEAR(meeting_rate(angle, bits, tables), 1 - std::pow(1 - in_one_table, tables), 0.02)
                << angle << " " << bits << " " << tables;
        }
    }
}

TEST(Hashing, ProbesStartAtTheQuerysOwnBuckets) {
    const auto partitioner = make_hash_partitioner(random_planes(15, 8, 1), 5, {});
    const Matrix query = normal_rows(1, 8, 2);
    std::vector<uint32_t> own(3);
    std::vector<float> scores(partitioner->lists());
    partitioner->assign(query, own.data());
    partitioner->score(query[0], scores.data());
    for (uint32_t list = 0; list < scores.size(); ++list)
        EXPECT_EQ(scores[list] == 0, std::ranges::count(own, list) == 1) << list;
}

TEST(BlockLayout, EverySlotKeepsItsRecord) {
    for (const auto& [code_bytes, group_rows] : {std::pair{0, 1}, {7, 1}, {75, 16}}) {
        const BlockLayout layout(kBlockBytes, code_bytes, group_rows, 5);
        std::vector<std::byte> block(kBlockBytes);
        std::vector<std::byte> records(layout.capacity() * layout.record_bytes());
        Random random(1);
        std::ranges::generate(records, [&] { return static_cast<std::byte>(random.next()); });
        std::vector<std::byte> read(records.size());
        for (size_t slot = 0; slot < layout.capacity(); ++slot)
            layout.put(block.data(), slot, &records[slot * layout.record_bytes()]);
        for (size_t slot = 0; slot < layout.capacity(); ++slot)
            layout.get(block.data(), slot, &read[slot * layout.record_bytes()]);
        EXPECT_EQ(read, records);
        EXPECT_LE(layout.filters(block.data()) + 5 * layout.capacity(), block.data() + block.size());
    }
}

TEST(LearnedRotation, KeepsDistances) {
    for (const uint32_t dims : {5U, 70U, 830U}) {
        const Matrix rows = normal_rows(40, dims, dims);
        const Matrix rotated =
            LearnedRotation(dims, learn_rotation(rows, {dims, dims * 2 / 5, 4})).apply(rows);
        for (size_t row = 1; row < rows.rows(); ++row)
            ASSERT_NEAR(plain_squared_l2(rotated[0], rotated[row]) / plain_squared_l2(rows[0], rows[row]), 1,
                        1e-4);
    }
}

ModelData trained(const Design& design, MatrixView rows) {
    return train_model(design, rows.rows, rows, find_clusters(rows, 6, 2));
}

TEST(Training, LearnsARotationOnlyWhereItHelps) {
    const Design design{Family::ivfpq, Metric::l2, kBlockBytes, 0};
    Matrix rows = normal_rows(1500, 64, 1);
    EXPECT_EQ(trained(design, rows).shape.rotation, RotationKind::random);
    for (size_t i = 0; i < rows.values().size(); ++i)
        rows.values()[i] /= static_cast<float>(1 + i % 64);
    EXPECT_EQ(trained(design, rows).shape.rotation, RotationKind::learned);
}

TEST(Model, RefusesTruncatedBytes) {
    const std::vector<std::byte> bytes =
        trained({Family::ivfpq, Metric::l2, kBlockBytes, 0}, normal_rows(50, 30, 1)).serialize();
    EXPECT_EQ(Model(ModelData::parse(bytes), kBlockBytes, 0).partitioner().lists(), 6U);
    for (size_t size = 0; size < bytes.size(); size += 37)
        EXPECT_THROW(ModelData::parse(std::span(bytes).first(size)), Error);
}

class MemoryStore final : public ListStore {
public:
    MemoryStore(const Model& model, const Matrix& rows) {
        RowBatch batch{Matrix(0, rows.dims())};
        for (size_t row = 0; row < rows.rows(); ++row)
            batch.add(rows[row], {{0, 0, static_cast<uint16_t>(row)}}, {});
        EncodedRows encoded;
        model.encode(batch, encoded);
        const BlockLayout& layout = model.layout();
        for (size_t entry = 0; entry < encoded.lists.size(); ++entry) {
            std::vector<Page>& pages = lists_[encoded.lists[entry]];
            if (pages.empty() || pages.back().rows == layout.capacity())
                pages.emplace_back();
            const std::byte* record =
                &encoded.records[entry / model.partitioner().tables() * layout.record_bytes()];
            layout.put(pages.back().bytes.data(), pages.back().rows++, record);
        }
    }

    void read(uint32_t list, uint32_t, BlockVisitor visit) override {
        for (const Page& page : lists_[list])
            visit({page.bytes.data(), page.rows, 0});
    }

private:
    struct Page {
        std::vector<std::byte> bytes = std::vector<std::byte>(kBlockBytes);
        size_t rows = 0;
    };
    std::map<uint32_t, std::vector<Page>> lists_;
};

void expect_sound_estimates(const Design& design, size_t dims, float offset) {
    Matrix rows = normal_rows(401, dims, 3);
    // A negative offset moves only some rows, and so parts the lists that share a table from those that do
    // not.
    for (float& value : offset < 0 ? rows.values().last(60 * dims) : rows.values())
        value += offset;
    for (size_t row = 0; row < rows.rows(); ++row)
        normalize_for(design.metric, rows[row]);
    const Matrix query(rows.view().slice(400, 1));
    rows.resize(400);
    const Model model(trained(design, rows), kBlockBytes, 0);
    const auto distance = [&](const ShortlistedRow& row) {
        return model_distance(design.metric, query[0], rows[row.address.number()]);
    };
    for_each_simd_target([&] {
        MemoryStore store(model, rows);
        const auto every_row = [&](const Effort& effort) {
            Shortlist shortlist(SIZE_MAX, nullptr);
            Prober(model, query[0]).search(effort, store, shortlist);
            return shortlist.take();
        };
        const std::vector<ShortlistedRow> strict = every_row({});
        ASSERT_EQ(strict.size(), rows.rows());
        for (const ShortlistedRow& row : strict)
            ASSERT_LE(row.bound, distance(row));

        double squares = 0;
        for (const ShortlistedRow& row : every_row({.margin = 2}))
            squares += std::pow((row.estimate - distance(row)) / row.error, 2) / rows.rows();
        if (model.is_lossy() && offset == 0) {
            EXPECT_NEAR(std::sqrt(squares), 1, 0.3) << "errors are standard deviations";
        }
    });
}

TEST(Prober, StrictBoundsHoldAndErrorsAreOfTheRightSize) {
    for (const Metric metric : {Metric::l2, Metric::inner_product, Metric::cosine}) {
        for (const float offset : {0.0F, 1000.0F, -8.0F}) {
            SCOPED_TRACE(testing::Message() << static_cast<int>(metric) << " at " << offset);
            expect_sound_estimates({Family::ivfflat, metric, kBlockBytes, 0}, 3, offset);
            expect_sound_estimates({Family::ivfflat, metric, kBlockBytes, 0}, 53, offset);
            expect_sound_estimates({Family::ivfpq, metric, kBlockBytes, 0}, 101, offset);
            expect_sound_estimates({Family::ivfpq, metric, kBlockBytes, 0, 0, 11, 8}, 47, offset);
        }
    }
    expect_sound_estimates({Family::lsh, Metric::cosine, kBlockBytes, 0}, 100, 0);
}

TEST(Prober, RanksAnyNumberOfListsInOrder) {
    class Recorder final : public ListStore {
    public:
        void read(uint32_t list, uint32_t, BlockVisitor) override { lists.push_back(list); }
        std::vector<uint32_t> lists;
    };
    Design design{Family::lsh, Metric::cosine, kBlockBytes, 0};
    design.hash_bits = 9;
    const Matrix rows = normal_rows(20, 8, 1);
    const Model model(train_model(design, 100000, rows, {}), kBlockBytes, 0);
    // All lists tie for the zero vector.
    for (const Matrix& query : {Matrix(rows.view().slice(0, 1)), Matrix(1, 8)}) {
        Recorder store;
        Shortlist shortlist(1, nullptr);
        Prober(model, query[0]).search({}, store, shortlist);
        std::vector<float> scores(model.partitioner().lists());
        model.partitioner().score(model.transform().apply(query)[0], scores.data());
        std::vector<uint32_t> expected(scores.size());
        std::iota(expected.begin(), expected.end(), 0);
        std::ranges::stable_sort(expected, {}, [&](uint32_t list) { return scores[list]; });
        EXPECT_EQ(store.lists, expected);
    }
}

TEST(Training, AnisotropicCodesErrLessForQueriesLikeTheRow) {
    Matrix rows = normal_rows(600, 64, 1);
    for (float& value : rows.values())
        value += 1;
    const auto squared_error = [&](bool is_anisotropic) {
        Design design{Family::ivfpq, Metric::inner_product, kBlockBytes, 0};
        design.is_anisotropic = is_anisotropic;
        const Model model(trained(design, rows), kBlockBytes, 0);
        MemoryStore store(model, rows);
        double squares = 0;
        for (size_t query = 0; query < 20; ++query) {
            Shortlist shortlist(SIZE_MAX, nullptr);
            Prober(model, rows[query]).search({.margin = 2}, store, shortlist);
            for (const ShortlistedRow& row : shortlist.take())
                squares += std::pow(row.estimate + plain_product(rows[query], rows[row.address.number()]), 2);
        }
        return squares;
    };
    EXPECT_LT(squared_error(true), 0.9 * squared_error(false));
}

TEST(Histogram, TopLeavesAtMostTheShareAbove) {
    Histogram histogram;
    for (int i = 1; i <= 1000; ++i)
        histogram.add(static_cast<float>(i));
    EXPECT_GE(histogram.top(0.5), 500);
    EXPECT_LE(histogram.top(0.5), 550);
    EXPECT_NEAR(histogram.share_above(histogram.top(0.5)), 0.48, 0.02);
    histogram.add(kUnbounded);
    EXPECT_EQ(histogram.top(0), kUnbounded);
}

}  // namespace
}  // namespace braid::test
