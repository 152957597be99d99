#include "ivf/draft.h"

#include <algorithm>
#include <cmath>

#include "core/base/bytes.h"
#include "core/lists/training.h"
#include "ivf/reservoir.h"
#include "pg/blob.h"

namespace braid::ivf {
namespace {

// These bound a step's memory and time.
constexpr size_t kSampleBytes = 16 << 20;
constexpr size_t kMostSampleRows = 12288;
// A region cannot be smaller than one list. If that list has overgrown, each centroid gets fewer rows.
constexpr size_t kLeastRowsPerCentroid = 6;

// A blob holds this, its centroids, and their spreads.
struct DraftHeader {
    BlockNumber earlier;
    uint32_t centroids;
};

BlockNumber write_blob(const Writer& writer, const Meta& meta, std::span<const std::byte> bytes) {
    return pg::write_blob(writer.index, writer.heap, kDraftPage, meta.current.number, bytes, writer.logging);
}

BlockNumber write_draft(const Writer& writer, const Meta& meta, const Clusters& clusters) {
    const DraftHeader header{meta.progress.draft, static_cast<uint32_t>(clusters.spreads.size())};
    std::vector<std::byte> bytes;
    append_bytes(bytes, std::span(&header, 1));
    append_bytes(bytes, clusters.centroids.values());
    append_bytes(bytes, std::span(clusters.spreads));
    return write_blob(writer, meta, bytes);
}

// A region's blob holds the number of rows seen, and the sampled addresses.
BlockNumber write_region(const Writer& writer, const Meta& meta, const Reservoir& region) {
    const uint64_t seen = region.seen();
    std::vector<std::byte> bytes;
    append_bytes(bytes, std::span(&seen, 1));
    append_bytes(bytes, region.first(SIZE_MAX));
    return write_blob(writer, meta, bytes);
}

Reservoir resume_region(Relation index, const Meta& meta, size_t capacity) {
    const Progress& progress = meta.progress;
    Reservoir region(capacity, uint64_t{progress.next.list} << 32 | progress.next.position);
    if (progress.region == InvalidBlockNumber)
        return region;
    const std::vector<std::byte> bytes =
        pg::read_blob(index, progress.region, kDraftPage, meta.current.number);
    uint64_t seen = 0;
    if (bytes.size() < sizeof seen)
        throw pg::corruption(index, strformat("Block %u starts no valid sample.", progress.region));
    std::memcpy(&seen, bytes.data(), sizeof seen);
    const size_t count = std::min<uint64_t>(seen, (bytes.size() - sizeof seen) / sizeof(lists::RowAddress));
    region.resume({reinterpret_cast<const lists::RowAddress*>(bytes.data() + sizeof seen), count}, seen);
    return region;
}

}  // namespace

Progress extend_draft(const Writer& writer, const Meta& meta, const Generation& current, TableVectors& table,
                      size_t centroids) {
    const size_t row_bytes = current.model().shape().dims * sizeof(float);
    const size_t memory = std::min(kSampleBytes, maintenance_bytes() / 2);
    const size_t sample_rows =
        std::clamp<size_t>(memory / row_bytes, lists::kSampleRowsPerList, kMostSampleRows);
    const double per_row = static_cast<double>(centroids) / static_cast<double>(meta.counts.rows);

    Progress progress = meta.progress;
    Reservoir region = resume_region(writer.index, meta, sample_rows);
    const auto has_room = [&] {
        return static_cast<double>(region.seen()) * per_row * lists::kSampleRowsPerList <
               static_cast<double>(sample_rows);
    };
    PageBudget budget;
    do {
        if (!budget.spend()) {
            progress.region = write_region(writer, meta, region);
            return progress;
        }
        current.read_next_page(writer.index, progress, [&](const pg::LockedPage& page) {
            region.add_page(page, current.model().layout());
        });
    } while (progress.next.position > 0 || (progress.next.list < current.lists_per_table() && has_room()));
    progress.region = InvalidBlockNumber;
    progress.rows += region.seen();

    // The row count is an estimate, so the last region takes what is left.
    const bool is_last = progress.next.list == current.lists_per_table();
    const size_t due =
        is_last ? centroids
                : std::min<size_t>(centroids, std::lround(static_cast<double>(progress.rows) * per_row));
    const size_t share = std::max<size_t>(due, progress.centroids + 1) - progress.centroids;
    const Matrix sample = table.read_all(region.first(share * lists::kSampleRowsPerList));
    if (sample.rows() == 0)
        return progress;
    const size_t count = std::min(share, std::max<size_t>(1, sample.rows() / kLeastRowsPerCentroid));
    progress.draft =
        write_draft(writer, meta, order_by_proximity(find_clusters(sample, count, lists::kLloydIterations)));
    progress.centroids += count;
    return progress;
}

Clusters read_draft(Relation index, const Meta& meta, size_t dims) {
    size_t end = meta.progress.centroids;
    if (end * dims * sizeof(float) > size_t{pg::page_count(index)} * BLCKSZ)
        throw pg::corruption(index, "The draft has more centroids than the index can hold.");
    Clusters clusters{Matrix(end, dims), std::vector<float>(end)};
    for (BlockNumber block = meta.progress.draft; end > 0;) {
        const std::vector<std::byte> bytes = pg::read_blob(index, block, kDraftPage, meta.current.number);
        std::span<const std::byte> rest(bytes);
        DraftHeader header{};
        if (!take_bytes(rest, std::span(&header, 1)) || header.centroids == 0 || header.centroids > end ||
            !take_bytes(rest, clusters.centroids.values().first(end * dims).last(header.centroids * dims)) ||
            !take_bytes(rest, std::span(clusters.spreads).first(end).last(header.centroids)) || !rest.empty())
            throw pg::corruption(index, strformat("Block %u starts no valid draft.", block));
        end -= header.centroids;
        block = header.earlier;
    }
    return clusters;
}

}  // namespace braid::ivf
