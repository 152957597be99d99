#include "ivf/generation.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "core/base/prefetch.h"
#include "index/filter/filter.h"
#include "pg/blob.h"
#include "pg/index_cache.h"
#include "pg/peek.h"

namespace braid::ivf {
namespace {

// The current generation and the previous have numbers that differ by one.
using OpenGenerations = std::array<std::shared_ptr<Generation>, 2>;

lists::Model read_model(Relation index, const GenerationInfo& info) {
    lists::ModelData data =
        lists::ModelData::parse(pg::read_blob(index, info.model, kModelPage, info.number));
    return {std::move(data), kBlockBytes, index::filter_width(index)};
}

size_t directory_pages(size_t lists) {
    return (lists + kChainsPerPage - 1) / kChainsPerPage;
}

}  // namespace

Generation::Generation(Relation index, const GenerationInfo& info)
    : number_(info.number),
      model_(read_model(index, info)),
      directory_(directory_pages(model_.lists())),
      heads_(model_.lists(), InvalidBlockNumber) {
    const std::vector<std::byte> blocks = pg::read_blob(index, info.directory, kModelPage, info.number);
    if (blocks.size() != directory_.size() * sizeof(BlockNumber))
        throw pg::corruption(index, "The directory does not fit the number of lists.");
    std::memcpy(directory_.data(), blocks.data(), blocks.size());
}

std::shared_ptr<Generation> Generation::open(Relation index, const GenerationInfo& info) {
    const auto cache = pg::cached_for<OpenGenerations>(index);
    std::shared_ptr<Generation>& entry = (*cache)[info.number % 2];
    if (!entry || entry->number() != info.number)
        entry = std::make_shared<Generation>(index, info);
    return entry;
}

GenerationInfo Generation::create(const Writer& writer, uint32_t number, const lists::ModelData& model) {
    std::vector<BlockNumber> directory(directory_pages(model.lists()));
    for (BlockNumber& block : directory) {
        const pg::LockedPage page = writer.new_page();
        pg::PageEdit edit(writer.index, writer.logging);
        const pg::MutablePage image = edit.init(page, kDirectoryPage, number, kChainsPerPage * sizeof(Chain));
        std::fill_n(&image.as<Chain>(), kChainsPerPage, Chain{});
        edit.commit();
        block = page.block();
    }
    const auto write = [&](std::span<const std::byte> bytes) {
        return pg::write_blob(writer.index, writer.heap, kModelPage, number, bytes, writer.logging);
    };
    return {.number = number,
            .model = write(model.serialize()),
            .directory = write(std::as_bytes(std::span(directory)))};
}

List Generation::list(Relation index, uint32_t number) const {
    if (number >= lists())
        throw pg::corruption(index, strformat("There is no list %u.", number));
    return {index,
            number_,
            number,
            model_.layout(),
            directory_[number / kChainsPerPage],
            number % kChainsPerPage};
}

void Generation::read_next_page(Relation index, Progress& progress,
                                FunctionRef<void(const pg::LockedPage&)> visit) const {
    check_interrupts();
    const auto [number, position] = progress.next;
    const List current = list(index, number);
    if (position == 0)
        progress.block = current.chain().head;
    if (progress.block != InvalidBlockNumber) {
        const pg::LockedPage page = current.lock(progress.block, position);
        visit(page);
        progress.block = page.tag().next;
    }
    progress.next = progress.block == InvalidBlockNumber ? Place{number + 1, 0} : Place{number, position + 1};
}

std::span<const std::byte*> Generation::drop_present(Relation index, uint32_t list,
                                                     std::span<const std::byte*> records,
                                                     PageBudget& budget) const {
    const auto row_of = [&](const std::byte* record) {
        return model_.layout().record_address(record).number();
    };
    IdSet<uint64_t> asked(records.size());
    for (const std::byte* record : records)
        asked.insert(row_of(record));
    IdSet<uint64_t> present;
    for (Progress place{.next = {list, 0}}; place.next.list == list;) {
        if (!budget.spend())
            return {};
        read_next_page(index, place, [&](const pg::LockedPage& page) {
            for (const lists::RowAddress address : addresses_in(page, model_.layout())) {
                if (asked.contains(address.number()))
                    present.insert(address.number());
            }
        });
    }
    const auto dropped = std::ranges::remove_if(
        records, [&](uint64_t row) { return present.contains(row); }, row_of);
    return records.first(records.size() - dropped.size());
}

void Generation::append(const Writer& writer, const lists::EncodedRows& rows, PageBudget* budget) const {
    const lists::BlockLayout& layout = model_.layout();
    const size_t tables = model_.partitioner().tables();
    std::vector<uint32_t> starts(lists() + 1);
    for (const uint32_t number : rows.lists)
        ++starts[number];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<const std::byte*> records(rows.lists.size());
    for (size_t entry = records.size(); entry-- > 0;)
        records[--starts[rows.lists[entry]]] = &rows.records[entry / tables * layout.record_bytes()];

    std::optional<index::FilterGroups> group_of;
    if (layout.filter_bytes() > 0)
        group_of.emplace(writer.index);
    for (uint32_t number = 0; number < lists(); ++number) {
        check_interrupts();
        std::span part(records.data() + starts[number], starts[number + 1] - starts[number]);
        if (budget != nullptr && !part.empty())
            part = drop_present(writer.index, number, part, *budget);
        // With equal filter values side by side, a filtered search skips most groups of codes.
        if (group_of)
            std::ranges::stable_sort(
                part, {}, [&](const std::byte* record) { return (*group_of)(layout.record_filter(record)); });
        // Appending holds a page lock throughout, so long runs go in parts, to stay cancellable.
        for (const size_t most = 256 * layout.capacity(); !part.empty(); check_interrupts()) {
            const size_t count = std::min(most, part.size());
            list(writer.index, number).append(writer, part.first(count));
            part = part.subspan(count);
        }
    }
}

Generation::PageHint PageStore::hint(BlockNumber block) const {
    return block < generation_.hints_.size() ? generation_.hints_[block] : Generation::PageHint{};
}

void PageStore::remember(const pg::LockedPage& page) {
    if (page.block() >= generation_.hints_.size())
        generation_.hints_.resize(size_t{page.block()} + 1);
    generation_.hints_[page.block()] = {page.buffer(), page.tag().next};
}

// The buffer is not pinned, and may hold another page by now. That only wastes the prefetching.
ptrdiff_t PageStore::distance_to(BlockNumber block, const pg::LockedPage& from) const {
    const Buffer buffer = hint(block).buffer;
    return buffer > InvalidBuffer ? pg::BufferPeek::page(buffer) - from.data() : 0;
}

// The first touch of a page waits for its address to be translated. Many touches at once wait together.
void PageStore::expect(std::span<const uint32_t> lists) {
    constexpr size_t kPagesPerList = 4;
    for (const uint32_t list : lists) {
        Generation::PageHint page = hint(generation_.heads_[list]);
        for (size_t i = 0; i < kPagesPerList && page.buffer > InvalidBuffer; ++i, page = hint(page.next)) {
            pg::BufferPeek::prefetch_header(page.buffer);
            prefetch(pg::BufferPeek::page(page.buffer));
            prefetch(pg::BufferPeek::page(page.buffer) + BLCKSZ / 2);
        }
    }
}

void PageStore::read(uint32_t number, uint32_t next, lists::BlockVisitor visit) {
    if (number < first_list_)
        return;
    const List list = generation_.list(index_, number);
    BlockNumber& head = generation_.heads_[number];
    if (head == InvalidBlockNumber)
        head = list.chain().head;
    uint32_t position = 0;
    for (BlockNumber block = head; block != InvalidBlockNumber; ++position) {
        check_interrupts();
        if (budget_ != nullptr && !budget_->spend())
            return;
        const pg::LockedPage page = list.lock(block, position, hint(block).buffer);
        remember(page);
        block = page.tag().next;
        const BlockNumber upcoming = block != InvalidBlockNumber ? block : generation_.heads_[next];
        visit({block_of(page), page.as<ListHeader>().rows, distance_to(upcoming, page)});
    }
}

}  // namespace braid::ivf
