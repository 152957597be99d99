// The frame of every index page, and locked access to one.
//
//   | the server's header (24) | PageTag (24) | body, up to pd_lower | zeros |
#pragma once

#include <span>
#include <utility>

#include "pg/fence.h"

extern "C" {
#include "storage/bufmgr.h"
}

namespace braid::pg {

inline constexpr BlockNumber kMetaBlock = 0;

// What a page holds. Kinds are unique across methods: hnsw has 0x10-0x1F, ivf 0x20-0x2F, bm25 0x30-0x3F.
struct PageType {
    uint8_t kind;
    uint8_t version;

    bool operator==(const PageType&) const = default;
};

struct PageTag {
    uint16_t magic;
    PageType type;
    uint32_t generation;  // of the segment, list set or codec that the page belongs to
    BlockNumber next;     // in a chain of pages
    uint32_t label;       // the method's to use
    uint64_t retired_at;  // the next full transaction ID when the page was unlinked; 0 while in use
};

inline constexpr uint16_t kPageMagic = 0xB4A2;
inline constexpr size_t kBodyOffset = SizeOfPageHeaderData + sizeof(PageTag);
inline constexpr size_t kBodySize = BLCKSZ - kBodyOffset;
static_assert(kBodyOffset == 48);

class PageView {
public:
    explicit PageView(const void* page) : page_(static_cast<const std::byte*>(page)) {}

    const std::byte* data() const { return page_; }
    const PageTag& tag() const { return *reinterpret_cast<const PageTag*>(page_ + SizeOfPageHeaderData); }
    // A crash just after the file grew leaves pages of zeros.
    bool is_new() const { return header().pd_upper == 0; }
    bool is(PageType type) const { return tag().magic == kPageMagic && tag().type == type; }

    std::span<const std::byte> body() const { return {page_ + kBodyOffset, header().pd_lower - kBodyOffset}; }
    template <class T>
    const T& as() const {
        static_assert(sizeof(T) <= kBodySize);
        return *reinterpret_cast<const T*>(page_ + kBodyOffset);
    }

protected:
    const PageHeaderData& header() const { return *reinterpret_cast<const PageHeaderData*>(page_); }

private:
    const std::byte* page_;
};

class MutablePage : public PageView {
public:
    explicit MutablePage(void* page) : PageView(page) {}

    // Makes this an empty page whose body is `body_size` zeros.
    void init(PageType type, uint32_t generation, size_t body_size) const;
    // Bytes past the body's end are not stored.
    void resize_body(size_t size) const {
        const_cast<PageHeaderData&>(header()).pd_lower = static_cast<LocationIndex>(kBodyOffset + size);
    }

    std::byte* data() const { return const_cast<std::byte*>(PageView::data()); }
    PageTag& tag() const { return const_cast<PageTag&>(PageView::tag()); }
    std::span<std::byte> body() const { return {data() + kBodyOffset, PageView::body().size()}; }
    template <class T>
    T& as() const {
        return const_cast<T&>(PageView::as<T>());
    }
};

enum class Lock { share = BUFFER_LOCK_SHARE, exclusive = BUFFER_LOCK_EXCLUSIVE };

// A pinned and locked buffer. Interrupts wait while one is held. Change it through a PageEdit.
class LockedPage : public PageView {
public:
    // Takes over a buffer that is already pinned and locked.
    LockedPage(Relation index, Buffer buffer, BlockNumber block)
        : PageView(BufferGetPage(buffer)), index_(index), buffer_(buffer), block_(block) {}
    LockedPage(LockedPage&& other) noexcept
        : PageView(other),
          index_(other.index_),
          buffer_(std::exchange(other.buffer_, InvalidBuffer)),
          block_(other.block_) {}
    LockedPage& operator=(LockedPage&& other) noexcept;
    ~LockedPage() { release(); }

    void release() noexcept {
        if (buffer_ != InvalidBuffer && !unwinding())
            UnlockReleaseBuffer(buffer_);
        buffer_ = InvalidBuffer;
    }

    // Each raises a corruption error unless the page is as described.
    void expect(PageType type) const {
        if (!is(type) || header().pd_lower < kBodyOffset || header().pd_lower > BLCKSZ) [[unlikely]]
            reject(type);
    }
    void expect_generation(uint32_t generation) const;

    Buffer buffer() const { return buffer_; }
    BlockNumber block() const { return block_; }

private:
    [[noreturn]] void reject(PageType expected) const;

    Relation index_;
    Buffer buffer_;
    BlockNumber block_;
};

// Pins the buffer, if it still holds the block. It calls the server directly.
bool pin_recent(Relation index, BlockNumber block, Buffer recent);

// Locks a page of any type. `recent` is the buffer that held it last, if known: a right guess saves the
// lookup in the buffer mapping table.
LockedPage lock_any_page(Relation index, BlockNumber block, Lock lock, Buffer recent = InvalidBuffer,
                         BufferAccessStrategy strategy = nullptr);

inline LockedPage lock_page(Relation index, BlockNumber block, PageType type, Lock lock = Lock::share,
                            Buffer recent = InvalidBuffer) {
    LockedPage page = lock_any_page(index, block, lock, recent);
    page.expect(type);
    return page;
}

BlockNumber page_count(Relation index);

}  // namespace braid::pg
