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
    struct Candidate {
        float distance;
        uint32_t position;
    };

    size_t code_size_;
    std::unique_ptr<Probe> probe_;
    std::vector<Candidate> sorted_;
    std::vector<Candidate> open_;
    std::vector<uint32_t> taken_;
};

}  // namespace braid::graph
