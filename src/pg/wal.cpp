// Edits are logged as generic WAL records, which any server replays without our library. We assemble the
// record ourselves because GenericXLogFinish compares pages a byte at a time, at ten times the cost.
#include "pg/wal.h"
#include "pg/test_point.h"

extern "C" {
#include "access/generic_xlog.h"
#include "access/xloginsert.h"
}

namespace braid::pg {
namespace {

static_assert(PageEdit::kMaxPages == MAX_GENERIC_XLOG_PAGES);

// The changes to a page as generic_redo reads them: runs of a 16-bit offset, a 16-bit length and the bytes.
class Delta {
public:
    // False if the page changed so much that its image is the better record.
    bool compute(const char* before, const char* after) {
        constexpr size_t kStride = 128;
        constexpr size_t kWord = 8;
        const auto same = [&](size_t at, size_t size) {
            return std::memcmp(before + at, after + at, size) == 0;
        };
        size_t at = 0;
        while (at < BLCKSZ) {
            if (at % kStride == 0 && same(at, kStride)) {
                at += kStride;
            } else if (same(at, kWord)) {
                at += kWord;
            } else {
                const size_t start = at;
                while (at < BLCKSZ && !same(at, kWord))
                    at += kWord;
                if (!append(after, start, at - start))
                    return false;
            }
        }
        return true;
    }

    char* data() { return bytes_.data(); }
    int size() const { return static_cast<int>(size_); }

private:
    bool append(const char* page, size_t offset, size_t length) {
        const std::array<OffsetNumber, 2> run{static_cast<OffsetNumber>(offset),
                                              static_cast<OffsetNumber>(length)};
        if (size_ + sizeof run + length > bytes_.size())
            return false;
        std::memcpy(&bytes_[size_], run.data(), sizeof run);
        std::memcpy(&bytes_[size_ + sizeof run], page + offset, length);
        size_ += sizeof run + length;
        return true;
    }

    std::array<char, BLCKSZ * 3 / 4> bytes_;
    size_t size_ = 0;
};

// Replay zeroes the space past the body, so the primary must too.
void clear_past_body(MutablePage page) {
    const size_t used = kBodyOffset + page.body().size();
    std::memset(page.data() + used, 0, BLCKSZ - used);
}

}  // namespace

MutablePage PageEdit::add(const LockedPage& page, bool is_whole) {
    int slot = 0;
    while (slot < count_ && buffers_[slot] != page.buffer())
        ++slot;
    if (slot == kMaxPages)
        throw Error(kInternalError, "too many pages in one WAL record");
    const bool in_place = logging_ == Logging::deferred;
    if (slot == count_) {
        buffers_[count_++] = page.buffer();
        is_whole_[slot] = false;
        if (!in_place && !is_whole)
            std::memcpy(images_[slot].data, page.data(), BLCKSZ);
    }
    is_whole_[slot] |= is_whole;
    return MutablePage(in_place ? BufferGetPage(page.buffer()) : images_[slot].data);
}

MutablePage PageEdit::init(const LockedPage& page, PageType type, uint32_t generation, size_t body_size) {
    MutablePage image = add(page, true);
    image.init(type, generation, body_size);
    return image;
}

void PageEdit::commit() {
    test_point("WAL record");
    const int count = std::exchange(count_, 0);
    if (logging_ == Logging::deferred) {
        for (int i = 0; i < count; ++i) {
            clear_past_body(MutablePage(BufferGetPage(buffers_[i])));
            call(MarkBufferDirty, buffers_[i]);
        }
        return;
    }

    const bool is_logged = RelationNeedsWAL(index_) && count > 0;
    std::array<Delta, kMaxPages> deltas;
    for (int i = 0; i < count; ++i) {
        clear_past_body(MutablePage(images_[i].data));
        if (is_logged && !is_whole_[i])
            is_whole_[i] = !deltas[i].compute(BufferGetPage(buffers_[i]), images_[i].data);
    }

    call([&] {
        if (is_logged)
            XLogBeginInsert();
        START_CRIT_SECTION();
        for (int i = 0; i < count; ++i) {
            std::memcpy(BufferGetPage(buffers_[i]), images_[i].data, BLCKSZ);
            MarkBufferDirty(buffers_[i]);
        }
        if (is_logged) {
            for (int i = 0; i < count; ++i) {
                XLogRegisterBuffer(i, buffers_[i], REGBUF_STANDARD | (is_whole_[i] ? REGBUF_FORCE_IMAGE : 0));
                if (!is_whole_[i])
                    XLogRegisterBufData(i, deltas[i].data(), deltas[i].size());
            }
            const XLogRecPtr lsn = XLogInsert(RM_GENERIC_ID, 0);
            for (int i = 0; i < count; ++i)
                PageSetLSN(BufferGetPage(buffers_[i]), lsn);
        }
        END_CRIT_SECTION();
    });
}

void log_whole_index(Relation index) {
    if (RelationNeedsWAL(index))
        call(log_newpage_range, index, MAIN_FORKNUM, BlockNumber{0}, page_count(index), true);
}

void write_init_fork(Relation index, FunctionRef<void(MutablePage)> fill_metapage) {
    PGAlignedBlock image;
    fill_metapage(MutablePage(image.data));
    call([&] {
        const Buffer buffer = ReadBufferExtended(index, INIT_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, nullptr);
        START_CRIT_SECTION();
        std::memcpy(BufferGetPage(buffer), image.data, BLCKSZ);
        MarkBufferDirty(buffer);
        // Always logged, though the index is not: recovery and standbys start from this fork.
        log_newpage_buffer(buffer, true);
        END_CRIT_SECTION();
        UnlockReleaseBuffer(buffer);
    });
}

}  // namespace braid::pg
