// A list index's model or block of rows, or a graph's codec or code, damaged, and then searched and added to.
#include "core/base/random.h"
#include "core/graph/query.h"
#include "core/graph/train.h"
#include "core/lists/search.h"
#include "core/lists/training.h"
#include "damage.h"

namespace braid::fuzz {
namespace {

using Bytes = std::vector<std::byte>;

constexpr size_t kDimensions = 40;
constexpr size_t kBlockBytes = 4096;

const Matrix& sample() {
    static const Matrix rows = [] {
        Matrix made(1100, kDimensions);
        Random random(1);
        for (size_t row = 0; row < made.rows(); ++row) {
            std::ranges::generate(made[row], [&] { return random.fraction() - 0.5F; });
            lists::normalize_for(Metric::cosine, made[row]);
        }
        return made;
    }();
    return rows;
}

lists::EncodedRows encode(const lists::Model& model, size_t count) {
    lists::RowBatch batch{Matrix(0, kDimensions)};
    for (size_t row = 0; row < count; ++row)
        batch.add(sample()[row], {{0, 0, static_cast<uint16_t>(row + 1)}}, {});
    lists::EncodedRows encoded;
    model.encode(batch, encoded);
    return encoded;
}

// Every list is this one block.
struct Lists final : lists::ListStore {
    Bytes model;
    Bytes block = Bytes(kBlockBytes);
    size_t rows = 0;

    explicit Lists(const lists::Design& design) {
        const size_t centroids = lists::planned_centroids(design, kDimensions, sample().rows(), 1 << 26);
        const Clusters clusters =
            centroids > 0 ? find_clusters(sample(), centroids, 2) : Clusters{Matrix(0, kDimensions)};
        const lists::ModelData data = lists::train_model(design, sample().rows(), sample(), clusters);
        model = data.serialize();
        const lists::Model trained(data, kBlockBytes, 0);
        const lists::BlockLayout& layout = trained.layout();
        const lists::EncodedRows encoded = encode(trained, layout.capacity());
        for (; rows < layout.capacity(); ++rows)
            layout.put(block.data(), rows, &encoded.records[rows * layout.record_bytes()]);
    }

    void read(uint32_t, uint32_t, lists::BlockVisitor visit) override { visit({block.data(), rows, 0}); }
};

void test_lists(uint8_t choice, std::string_view changes) {
    using lists::Family;
    static const std::array all{Lists({.family = Family::ivfpq,
                                       .metric = Metric::l2,
                                       .block_bytes = kBlockBytes,
                                       .filter_bytes = 0,
                                       .lists = 4,
                                       .opq = true}),
                                Lists({.family = Family::ivfpq,
                                       .metric = Metric::inner_product,
                                       .block_bytes = kBlockBytes,
                                       .filter_bytes = 0,
                                       .lists = 4,
                                       .code_bits = 8,
                                       .opq = false}),
                                Lists({.family = Family::ivfflat,
                                       .metric = Metric::l2,
                                       .block_bytes = kBlockBytes,
                                       .filter_bytes = 0,
                                       .lists = 4}),
                                Lists({.family = Family::lsh,
                                       .metric = Metric::cosine,
                                       .block_bytes = kBlockBytes,
                                       .filter_bytes = 0,
                                       .hash_bits = 2,
                                       .tables = 2})};
    Lists store = all[choice % 4];
    Bytes& part = choice / 4 % 4 == 0 ? store.block : store.model;
    part = damaged(part, changes);
    store.block.resize(kBlockBytes);

    const lists::Model model(lists::ModelData::parse(store.model), kBlockBytes, 0);
    // The server checks these two.
    if (model.shape().dims != kDimensions)
        return;
    store.rows = std::min(store.rows, model.layout().capacity());

    lists::Shortlist shortlist(10, nullptr);
    lists::Prober(model, sample()[0]).search({.reach = 2, .margin = 2}, store, shortlist);
    shortlist.take();
    for (const uint32_t list : encode(model, 2).lists)
        require(list < model.lists(), "a row goes to a list that exists");
}

void test_graph(uint8_t choice, std::string_view changes) {
    using graph::Quantizer;
    static const graph::Space space(
        graph::SpaceShape::choose(Metric::l2, kDimensions, false, kBlockBytes, false));
    const auto point_of = [&](size_t row) {
        graph::Point point;
        point.values.assign(sample()[row].begin(), sample()[row].end());
        space.place(point);
        return point;
    };
    static const std::vector<Bytes> models = [&] {
        Matrix points(0, space.shape().kept);
        for (size_t row = 0; row < sample().rows(); ++row)
            points.append(point_of(row).values);
        std::vector<Bytes> trained;
        for (const Quantizer quantizer : {Quantizer::none, Quantizer::sq8, Quantizer::sq4, Quantizer::pq})
            trained.push_back(
                graph::train_codec(space.shape(), quantizer, points, 1e6, kBlockBytes).to_bytes());
        return trained;
    }();

    const bool is_of_code = choice / 4 % 2 == 0;
    const Bytes model = damaged(models[choice % 4], is_of_code ? "" : changes);
    const auto codec = graph::make_codec(space.shape(), graph::CodecModel::from_bytes(model, space.shape()));
    graph::Point point = point_of(0);
    Bytes code(codec->code_size());
    codec->pack(point.values, code.data());
    code = damaged(code, is_of_code ? changes : "");
    code.resize(codec->code_size());

    const graph::Query query(space.shape(), *codec, point, graph::Query::Purpose::answer);
    require(std::isfinite(query.rank(code.data(), point.squared_length)), "a rank is finite");
    codec->make_probe()->aim_at_code(code.data());
    codec->unpack(code.data(), point.values);
    codec->pack(point.values, code.data());
}

}  // namespace

void test_one(std::string_view input) {
    if (input.empty())
        return;
    const auto choice = static_cast<uint8_t>(input[0]);
    reads_or_says_to_reindex([&] { (choice < 192 ? test_lists : test_graph)(choice, input.substr(1)); });
}

}  // namespace braid::fuzz
