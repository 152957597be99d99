// Choosing a node's links among candidates, so that they lead in different directions.
#pragma once

#include <span>
#include <vector>

#include "core/graph/codec.h"

namespace braid::graph {

struct PruneRule {
    size_t most;
    // Up to this many, the nearest of the rejected candidates fill the list.
    size_t least = 0;
    // The first candidates are taken whatever they are.
    size_t kept = 0;
    // Of the other candidates, only the nearest are looked at.
    size_t considered = ~size_t{0};
};

class Pruner {
public:
    explicit Pruner(const Codec& codec) : code_size_(codec.code_size()), probe_(codec.make_probe()) {}

    // A candidate is rejected if one already taken is clearly nearer to it than the node is. `candidates`
    // are codes, end to end; the result is positions among them, valid until the next call.
    std::span<const uint32_t> select(const std::byte* node, std::span<const std::byte> candidates,
                                     const PruneRule& rule);

private:
    void measure(std::span<const std::byte> candidates, const std::byte* node, const PruneRule& rule);
    void reject_near(const std::byte* taken);

    size_t code_size_;
    std::unique_ptr<Probe> probe_;
    // The bits of each candidate's distance, then its position: nearest first.
    std::vector<uint64_t> sorted_;
    // Those that are neither taken nor rejected, nearest last, and their codes.
    std::vector<uint64_t> open_;
    std::vector<const std::byte*> open_codes_;
    std::vector<float> distances_;
    std::vector<uint32_t> taken_;
};

}  // namespace braid::graph
