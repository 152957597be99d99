#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "hnsw/format.h"

namespace braid::hnsw {

// An element for each page of an index. It starts as zeros, and takes memory only where it is written.
template <class T>
class PageArray {
public:
    size_t size() const { return size_; }
    T& operator[](BlockNumber block) const { return values_.get()[block]; }

    // Forgets the contents if it has to grow.
    void cover(BlockNumber pages) {
        if (pages <= size_)
            return;
        const size_t size = pages + pages / 4 + 64;
        T* values = static_cast<T*>(std::calloc(size, sizeof(T)));
        if (values == nullptr)
            throw std::bad_alloc();
        values_.reset(values);
        size_ = size;
    }

private:
    struct Free {
        void operator()(T* values) const { std::free(values); }
    };

    std::unique_ptr<T, Free> values_;
    size_t size_ = 0;
};

// A bit for each slot of the index's first pages. Nodes past them count as absent, and are never added.
class NodeSet {
public:
    explicit NodeSet(BlockNumber pages = 0) { reset(pages); }

    // Costs as much as the last use did.
    void reset(BlockNumber pages) {
        for (const NodeId node : std::span(members_).first(size_))
            bits_[block_of(node)] = 0;
        size_ = 0;
        bits_.cover(pages);
        pages_ = pages;
    }

    bool contains(NodeId node) const {
        return block_of(node) < pages_ && (bits_[block_of(node)] >> slot_of(node) & 1) != 0;
    }

    // Returns those that were not there before, valid until the next call.
    std::span<const NodeId> insert(std::span<const NodeId> nodes) {
        if (members_.size() < size_ + nodes.size())
            members_.resize(2 * (size_ + nodes.size()));
        NodeId* const first = members_.data() + size_;
        NodeId* out = first;
        for (const NodeId node : nodes) {
            if (block_of(node) >= pages_) [[unlikely]]
                continue;
            uint64_t& word = bits_[block_of(node)];
            *out = node;
            out += ~word >> slot_of(node) & 1;
            word |= uint64_t{1} << slot_of(node);
        }
        size_ += out - first;
        return {first, out};
    }
    bool insert(NodeId node) { return !insert({&node, 1}).empty(); }

    std::span<const NodeId> members() const { return std::span(members_).first(size_); }

private:
    PageArray<uint64_t> bits_;
    BlockNumber pages_ = 0;
    std::vector<NodeId> members_;
    size_t size_ = 0;
};

}  // namespace braid::hnsw
