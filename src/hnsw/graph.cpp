#include "hnsw/graph.h"

#include <chrono>

#include "core/graph/train.h"
#include "hnsw/options.h"
#include "index/filter/tree.h"
#include "index/vector_column.h"
#include "pg/blob.h"
#include "pg/index_cache.h"

extern "C" {
#include "common/pg_prng.h"
}

namespace braid::hnsw {
namespace {

bool is_sound(const graph::SpaceShape& space) {
    const size_t multiple = space.is_bits() ? 32 : space.is_rotated ? Rotation::kMultiple : 1;
    return space.metric >= Metric::l2 && space.metric <= Metric::jaccard && space.folded > 0 &&
           space.folded <= space.dimensions && space.kept > 0 && space.kept % multiple == 0 &&
           space.kept < space.folded + multiple;
}

bool is_sound(const Meta& meta) {
    if (meta.m < 2 || meta.m > 100 || meta.codec_count > kMaxCodecs || meta.top_layer > kMaxLayer ||
        meta.wanted_quantizer > graph::Quantizer::pq || meta.page_count > kMaxPages ||
        meta.filter_width > kSlotSpace / 2)
        return false;
    for (size_t codec = 0; codec < meta.codec_count; ++codec)
        if (meta.slots_per_page(meta.slot_size(codec)) == 0)
            return false;
    return meta.codec_count == 0 ? meta.entry == kNoNode : is_sound(meta.space);
}

// The modifier of `bit varying` is only a bound.
bool suits(const Meta& meta, Relation index) {
    const index::VectorColumn column = index::VectorColumn::of(index);
    const bool is_fixed = column.declared_dimensions > 0 && column.type != types::VectorType::bit;
    return meta.filter_width == index::filter_width(index) &&
           (!is_fixed || meta.codec_count == 0 ||
            std::cmp_equal(meta.space.dimensions, column.declared_dimensions));
}

}  // namespace

void init_metapage(Relation index, pg::MutablePage page) {
    const Options options = Options::of(index);
    page.init(kMetaPage, 0, sizeof(Meta));
    Meta& meta = page.as<Meta>();
    meta.build_id = pg_prng_uint64(&pg_global_prng_state) | 1;
    meta.m = static_cast<uint16_t>(options.m);
    meta.filter_width = static_cast<uint16_t>(index::filter_width(index));
    meta.wanted_quantizer = static_cast<graph::Quantizer>(options.quantizer);
    meta.entry = kNoNode;
    meta.page_count = 1;
    meta.open_pages = meta.open_bare_pages = meta.bare_pages = InvalidBlockNumber;
    meta.changes_to_tuning = graph::kFewestToTrain;
}

Graph::Graph(Relation index, pg::Logging logging)
    : index_(index), logging_(logging), peek_(index), cache_(pg::cached_for<Cache>(index)) {
    refresh();
}

void Graph::refresh() {
    pg::LockedPage page =
        pg::lock_page(index_, pg::kMetaBlock, kMetaPage, pg::Lock::share, cache_->meta_buffer);
    const Meta meta = page.as<Meta>();
    cache_->meta_buffer = page.buffer();
    page.release();
    adopt(meta);
}

bool Graph::change_meta(FunctionRef<bool(Meta&, pg::PageEdit&)> change) {
    pg::LockedPage page = pg::lock_page(index_, pg::kMetaBlock, kMetaPage, pg::Lock::exclusive);
    pg::PageEdit edit(index_, logging_);
    const bool is_changed = change(edit.modify(page).as<Meta>(), edit);
    if (is_changed)
        edit.commit();
    const Meta meta = page.as<Meta>();
    page.release();
    adopt(meta);
    return is_changed;
}

void Graph::adopt(const Meta& meta) {
    if (!is_sound(meta) || !suits(meta, index_))
        throw pg::corruption(index_, "The metapage is not valid.");
    if (meta.page_count > cache_->hints.size() && meta.page_count > pg::page_count(index_))
        throw pg::corruption(index_, "The metapage counts more pages than the file has.");
    if (cache_->build_id != meta.build_id)
        *cache_ = {.build_id = meta.build_id, .space = {}, .codecs = {}, .hints = {}, .spare_set = {}};
    cache_->hints.cover(meta.page_count);
    if (meta.codec_count > 0 && !cache_->space)
        cache_->space.emplace(meta.space);
    for (auto number = static_cast<uint32_t>(cache_->codecs.size()); number < meta.codec_count; ++number) {
        const StoredCodec& stored = meta.codecs[number];
        graph::CodecModel model = graph::CodecModel::from_bytes(
            pg::read_blob(index_, stored.first_page, kCodecPage, number), meta.space);
        if (model.header.quantizer != stored.quantizer)
            throw pg::corruption(index_, "A quantizer is not of the kind that the metapage names.");
        cache_->codecs.push_back(graph::make_codec(meta.space, std::move(model)));
    }
    meta_ = meta;
    for (size_t codec = 0; codec < meta.codec_count; ++codec)
        slot_sizes_[codec] = static_cast<uint16_t>(meta.slot_size(codec));
}

SlotPage Graph::checked(pg::LockedPage page) const {
    page.expect(kSlotPage);
    const size_t size = page.as<SlotPageHead>().slot_size;
    if (size % 4 != 0 || (size != sizeof(Slot) && size <= sizeof(Slot) + meta_.links_size()) ||
        size + meta_.filter_width > kSlotSpace)
        throw pg::corruption(index_, strformat("Block %u has slots of no valid size.", page.block()));
    const ReadSlots slots(page.data(), meta_);
    if (page.buffer() > InvalidBuffer && page.block() < cache_->hints.size())
        cache_->hints[page.block()] = {page.buffer(), static_cast<uint16_t>(size),
                                       static_cast<uint16_t>(slots.is_bare() ? 0 : slots.count())};
    return {std::move(page), slots};
}

SlotPage Graph::lock(NodeId node, pg::Lock lock) const {
    const BlockNumber block = block_of(node);
    if (block >= meta_.page_count && block >= pg::page_count(index_))
        throw pg::corruption(index_, strformat("A link leads to block %u, past the end of the file.", block));
    return checked(pg::lock_any_page(index_, block, lock, hint_for(block).buffer));
}

std::optional<SlotPage> Graph::lock_if_slots(BlockNumber block, pg::Lock lock,
                                             BufferAccessStrategy strategy) const {
    pg::LockedPage page = pg::lock_any_page(index_, block, lock, hint_for(block).buffer, strategy);
    if (page.is_new() || page.is(kCodecPage) || page.is(index::kFilterTreePage))
        return std::nullopt;
    return checked(std::move(page));
}

void Graph::visit_slot_pages(FunctionRef<void(BlockNumber, const ReadSlots&)> visit) const {
    for (BlockNumber block = 1; block < meta_.page_count; ++block) {
        check_interrupts();
        if (const std::optional<SlotPage> locked = lock_if_slots(block))
            visit(block, locked->slots);
    }
}

bool Graph::change(const SlotPage& locked, FunctionRef<bool(WriteSlots)> change) const {
    pg::PageEdit edit(index_, logging_);
    if (!change(WriteSlots(edit.modify(locked.page).data(), meta_)))
        return false;
    edit.commit();
    return true;
}

void Graph::prefetch_links(NodeId node) const {
    const Hint hint = hint_for(block_of(node));
    if (hint.slot_count == 0)
        return;
    const auto* slot = reinterpret_cast<const std::byte*>(slot_in(hint, node));
    prefetch(pg::BufferPeek::page(hint.buffer));
    prefetch(slot + hint.slot_size - meta_.links_size(), meta_.links_size());
    if (meta_.filter_width > 0)
        prefetch(slot + (hint.slot_count - slot_of(node)) * hint.slot_size +
                 slot_of(node) * meta_.filter_width);
}

void Graph::prefetch_filter_bytes(BlockNumber block) const {
    const Hint hint = hint_for(block);
    if (hint.slot_count == 0)
        return;
    const std::byte* page = pg::BufferPeek::page(hint.buffer);
    pg::BufferPeek::prefetch_header(hint.buffer);
    prefetch(page);
    prefetch(page + kSlotsOffset + hint.slot_count * hint.slot_size, hint.slot_count * meta_.filter_width);
}

// Advice costs a system call, as much as a read from the kernel's cache, so it is given only when a read
// has had to wait for the disk.
const Slot* Graph::copy_slot(NodeId node, std::span<const NodeId> coming) const {
    constexpr std::chrono::microseconds kDiskWait{40};
    const auto start = std::chrono::steady_clock::now();
    const SlotPage locked = lock(node);
    if (!coming.empty() && std::chrono::steady_clock::now() - start > kDiskWait)
        for (const NodeId next : coming)
            if (block_of(next) < meta_.page_count)
                pg::call(PrefetchBuffer, index_, MAIN_FORKNUM, block_of(next));
    const Slot& slot = locked.slots[slot_of(node)];
    if (!has_code(slot, locked.slots.head().slot_size))
        return nullptr;
    copy_.assign(slot, codec(slot.codec).code_size());
    return &*copy_;
}

NodeSet Graph::take_node_set() const {
    NodeSet set = cache_->spare_set ? std::move(*cache_->spare_set) : NodeSet();
    cache_->spare_set.reset();
    set.reset(meta_.page_count);
    return set;
}

}  // namespace braid::hnsw
