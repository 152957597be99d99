#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/graph/cells.h"
#include "core/graph/prune.h"
#include "core/graph/query.h"
#include "core/graph/train.h"
#include "core/graph/walk.h"
#include "random_rows.h"

namespace braid::graph {
namespace {

constexpr size_t kRoom = 8000;

struct Encoded {
    Space space;
    std::unique_ptr<Codec> codec;
    std::vector<float> squared_lengths;
    Codes codes;

    Encoded(MatrixView rows, Metric metric, Quantizer quantizer, size_t room = kRoom)
        : space(SpaceShape::choose(metric, rows.dims, false, room, quantizer == Quantizer::none)) {
        Matrix points(0, space.shape().kept);
        for (size_t row = 0; row < rows.rows; ++row) {
            const Point point = place(rows[row]);
            points.append(point.values);
            squared_lengths.push_back(point.squared_length);
        }
        const CodecModel model = train_codec(space.shape(), quantizer, points, 1e4, room);
        codec = make_codec(space.shape(), CodecModel::from_bytes(model.to_bytes(), space.shape()));
        codes.resize(rows.rows * codec->code_size());
        for (size_t row = 0; row < rows.rows; ++row)
            codec->pack(points[row], &codes[row * codec->code_size()]);
    }

    Point place(std::span<const float> vector) const {
        Point point{{vector.begin(), vector.end()}};
        space.place(point);
        return point;
    }
    const std::byte* code(size_t row) const { return &codes[row * codec->code_size()]; }
};

double exact(Metric metric, std::span<const float> a, std::span<const float> b) {
    const double product = test::plain_product(a, b);
    if (metric == Metric::cosine)
        return 1 - product / std::sqrt(test::plain_product(a, a) * test::plain_product(b, b));
    return metric == Metric::l2 ? test::plain_squared_l2(a, b) : -product;
}

// The margins are honest: at two deviations few bounds fail, at six none does, and they are not idle.
void check_bounds(Metric metric, Quantizer quantizer, size_t room) {
    Matrix rows = test::normal_rows(600, 150, 1);
    for (size_t row = 0; row < rows.rows(); ++row)
        for (float& value : rows[row])
            value = (value + 1) * static_cast<float>(1 + row % 7);
    const Encoded encoded(rows, metric, quantizer, room);
    size_t over_two = 0;
    size_t over_zero = 0;
    for (size_t query_row = 0; query_row < 10; ++query_row) {
        const Query query(encoded.space.shape(), *encoded.codec, encoded.place(rows[query_row]),
                          Query::Purpose::answer);
        for (size_t row = 0; row < rows.rows(); ++row) {
            const float length = encoded.squared_lengths[row];
            const float rank = query.rank(encoded.code(row), length);
            const double truth = exact(metric, rows[query_row], rows[row]);
            const auto bound = [&](float deviations) {
                return query.bound(rank, query.margin(encoded.code(row), length, rank, deviations));
            };
            ASSERT_LE(bound(6), truth + 1e-9) << query_row << " " << row;
            over_two += bound(2) > truth ? 1 : 0;
            over_zero += bound(-2) > truth ? 1 : 0;
        }
    }
    EXPECT_LT(over_two, 6000 / 20);
    if (quantizer != Quantizer::none) {
        EXPECT_GT(over_zero, 6000 * 9 / 10);
    }
}

TEST(GraphCodec, BoundsHold) {
    for (const Metric metric : {Metric::l2, Metric::cosine, Metric::inner_product}) {
        for (const Quantizer quantizer : {Quantizer::none, Quantizer::sq8, Quantizer::sq4, Quantizer::pq}) {
            SCOPED_TRACE(testing::Message() << int(metric) << " " << int(quantizer));
            check_bounds(metric, quantizer, kRoom);
        }
    }
}

TEST(GraphCodec, BoundsHoldForPointsCutToFit) {
    check_bounds(Metric::l2, Quantizer::sq8, 140);
}

TEST(Walk, ResumedEqualsRunAtOnce) {
    Random random(1);
    std::vector<float> ranks(2000);
    std::ranges::generate(ranks, [&] { return static_cast<float>(random.below(1 << 20)) - 5000; });
    const auto beam_after = [&](std::initializer_list<size_t> widths) {
        std::set<NodeId> met{0};
        std::set<NodeId> expanded;
        std::vector<Neighbour> fresh;
        Walk walk;
        walk.add({0, ranks[0]});
        for (const size_t width : widths)
            walk.run(width, [&](Neighbour node, NodeId) -> std::span<const Neighbour> {
                EXPECT_TRUE(expanded.insert(node.node).second);
                fresh.clear();
                for (const NodeId step : {1, 7, 49, 343})
                    if (const NodeId link = (node.node + step) % 2000; met.insert(link).second)
                        fresh.push_back({link, ranks[link]});
                return fresh;
            });
        std::vector<float> beam(walk.size());
        for (size_t position = 0; position < walk.size(); ++position)
            beam[position] = std::round(walk[position].rank);
        return beam;
    };
    EXPECT_EQ(beam_after({3, 20, 100}), beam_after({100}));
    std::vector<float> all = ranks;
    std::ranges::sort(all);
    EXPECT_EQ(beam_after({5, 3000}), all);
}

TEST(Shortlists, KeepTheNearestThroughTies) {
    for (const uint64_t distinct : {3, 100000}) {
        Random random(distinct);
        Shortlists lists;
        lists.reset(2, 20);
        std::vector<float> all(3000);
        std::ranges::generate(all, [&] { return static_cast<float>(random.below(distinct)); });
        std::vector<uint32_t> ids(all.size());
        std::iota(ids.begin(), ids.end(), 0);
        for (size_t first = 0; first < all.size(); first += 150)
            lists.offer(1, std::span(all).subspan(first, 150), std::span(ids).subspan(first, 150));
        std::vector<float> kept;
        for (const uint32_t id : lists.sorted(1))
            kept.push_back(all[id]);
        std::ranges::sort(all);
        EXPECT_EQ(kept, std::vector(all.begin(), all.begin() + 20));
        EXPECT_TRUE(lists.nearest(0).empty());
    }
}

TEST(CellDirectory, FindsTheNearestOfManyCentroids) {
    const Encoded centroids(test::normal_rows(5000, 6, 1), Metric::l2, Quantizer::none);
    const Encoded rows(test::normal_rows(200, 6, 2), Metric::l2, Quantizer::none);
    const CellDirectory directory(*centroids.codec, centroids.codes);
    const std::vector<uint32_t> cells = directory.assign(rows.codes);
    const auto probe = rows.codec->make_probe();
    for (size_t row = 0; row < cells.size(); ++row) {
        probe->aim_at_code(rows.code(row));
        float least = INFINITY;
        for (size_t cell = 0; cell < directory.size(); ++cell)
            least = std::min(least, probe->distance(centroids.code(cell)));
        EXPECT_EQ(probe->distance(&directory.centroids()[cells[row] * rows.codec->code_size()]), least);
    }
}

TEST(Pruner, TakesOneCandidateInEachDirection) {
    const std::vector<float> values{0, 0, /**/ 2, 0, 1, 0, 0, 3, 3, 0, -5, 0};
    const Encoded encoded(MatrixView{values.data(), 6, 2}, Metric::l2, Quantizer::none);
    Pruner pruner(*encoded.codec);
    const auto select = [&](const PruneRule& rule) {
        const auto taken = pruner.select(encoded.code(0), std::span(encoded.codes).subspan(8), rule);
        return std::vector(taken.begin(), taken.end());
    };
    EXPECT_EQ(select({.most = 5}), (std::vector<uint32_t>{1, 2, 4}));
    EXPECT_EQ(select({.most = 2}), (std::vector<uint32_t>{1, 2}));
    EXPECT_EQ(select({.most = 5, .least = 4}), (std::vector<uint32_t>{1, 2, 4, 0}));
    EXPECT_EQ(select({.most = 5, .kept = 1}), (std::vector<uint32_t>{0, 1, 2, 4}));
}

}  // namespace
}  // namespace braid::graph
