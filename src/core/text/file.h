// Where a segment's bytes are: index pages, a build's temporary file, or memory.
#pragma once

#include <algorithm>
#include <memory>

#include "core/text/bytes.h"

namespace braid::text {

// An immutable byte string.
class Source {
public:
    virtual ~Source() = default;
    virtual size_t size() const = 0;
    // The caller has checked the bounds.
    virtual void copy(size_t offset, std::span<char> out) const = 0;
    // Says that these bytes will be read soon, so that the waits for memory overlap. Any range will do.
    virtual void expect(size_t /*offset*/, size_t /*size*/) const {}

    void read(size_t offset, std::span<char> out) const {
        if (offset > size() || out.size() > size() - offset) [[unlikely]]
            damaged("An offset lies past the end of its segment.");
        copy(offset, out);
    }
    template <class T>
    T get(size_t offset) const {
        T value;
        read(offset, {reinterpret_cast<char*>(&value), sizeof value});
        return value;
    }
};

class Sink {
public:
    virtual ~Sink() = default;
    virtual void write(std::string_view bytes) = 0;
};

class MemoryFile final : public Source, public Sink {
public:
    size_t size() const override { return bytes_.size(); }
    void copy(size_t offset, std::span<char> out) const override {
        bytes_.copy(out.data(), out.size(), offset);
    }
    void write(std::string_view bytes) override { bytes_ += bytes; }

private:
    std::string bytes_;
};

// For a reader that will take all of a source.
inline constexpr size_t kScanReadAhead = 1 << 14;

// Reads a source through a buffer, for a caller that mostly moves forward.
class Reader {
public:
    Reader(const Source& source, size_t read_ahead) : source_(&source), read_ahead_(read_ahead) {}

    const Source& source() const { return *source_; }

    // Valid until the next call, and followed by kPackedSlack readable bytes. Nothing past `wanted_until`
    // is read ahead.
    std::string_view view(size_t offset, size_t size, size_t wanted_until = SIZE_MAX) {
        if (offset < start_ || offset + size > end_) [[unlikely]]
            fill(offset, size, wanted_until);
        return {buffer_.get() + (offset - start_), size};
    }

private:
    void fill(size_t offset, size_t size, size_t wanted_until) {
        if (offset > source_->size() || size > source_->size() - offset)
            damaged("A record lies past the end of its segment.");
        const size_t end =
            std::max(offset + size, std::min({offset + read_ahead_, wanted_until, source_->size()}));
        start_ = end_ = 0;
        if (end - offset + kPackedSlack > capacity_) {
            buffer_ = std::make_unique_for_overwrite<char[]>(end - offset + kPackedSlack);
            capacity_ = end - offset + kPackedSlack;
        }
        source_->copy(offset, {buffer_.get(), end - offset});
        start_ = offset;
        end_ = end;
    }

    const Source* source_;
    size_t read_ahead_;
    std::unique_ptr<char[]> buffer_;
    size_t capacity_ = 0;
    size_t start_ = 0;
    size_t end_ = 0;
};

}  // namespace braid::text
