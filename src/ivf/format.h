// What ivfpq, ivfflat and lsh keep in their pages. README.md tells how the parts fit.
#pragma once

#include <compare>

#include "core/lists/calibration.h"
#include "pg/page.h"

namespace braid::ivf {

inline constexpr uint8_t kFormatVersion = 1;

inline constexpr pg::PageType kMetaPage{0x20, kFormatVersion};
// A ListHeader, then a block of lists::BlockLayout. Its label is its position in its chain, from 0.
inline constexpr pg::PageType kListPage{0x21, kFormatVersion};
// An array of Chain, one for each list.
inline constexpr pg::PageType kDirectoryPage{0x22, kFormatVersion};
// Blobs: a serialized lists::ModelData, and the block numbers of the directory's pages.
inline constexpr pg::PageType kModelPage{0x23, kFormatVersion};
// Blobs of centroids that are trained but not yet in use, and of rows to train more on.
inline constexpr pg::PageType kDraftPage{0x24, kFormatVersion};

// The generation of the list of rows that have no distance, which outlives all others.
inline constexpr uint32_t kNoGeneration = 0;

struct ListHeader {
    uint32_t list;
    uint32_t rows;
};

inline constexpr size_t kBlockBytes = pg::kBodySize - sizeof(ListHeader);

// A list's pages. None leaves the chain while its generation lives, so the head never changes once set.
struct Chain {
    BlockNumber head = InvalidBlockNumber;
    // A hint: the pages before this one are full.
    BlockNumber open = InvalidBlockNumber;
    BlockNumber tail = InvalidBlockNumber;
};

inline constexpr size_t kChainsPerPage = pg::kBodySize / sizeof(Chain);

// A model and the lists made by it.
struct GenerationInfo {
    uint32_t number = kNoGeneration;
    BlockNumber model = InvalidBlockNumber;
    BlockNumber directory = InvalidBlockNumber;
    uint32_t is_trained = 0;
    uint32_t refinements = 0;
    // The effort until the calibration is complete.
    float assumed_reach = lists::kUnbounded;
    float assumed_margin = lists::kUnbounded;
    lists::Calibration calibration{};

    bool exists() const { return number != kNoGeneration; }
};

// Retraining goes through these in order, and back to steady.
enum class Stage : uint32_t { steady, training, moving, measuring, sweeping };

// A page of a generation, in the order in which retraining reads them.
struct Place {
    uint32_t list = 0;
    uint32_t position = 0;

    auto operator<=>(const Place&) const = default;
};

// How far the stage has come.
struct Progress {
    // Training and moving: the next page to read, and its block if it is not the first of its list.
    Place next{};
    // Sweeping: the next block.
    BlockNumber block = InvalidBlockNumber;
    // Moving: the rows from `next` to here may be in both generations, after an interrupted step.
    Place begun{};
    // Training: the newest draft, and what all the drafts cover.
    BlockNumber draft = InvalidBlockNumber;
    uint32_t centroids = 0;
    uint64_t rows = 0;
    // Training: a blob of the rows sampled so far, from a region that is too long for one step.
    BlockNumber region = InvalidBlockNumber;
    // Moving: finding what an interrupted step had copied takes too long for a writer.
    uint32_t awaits_vacuum = 0;
};

// Of rows that have a distance. Inserts keep them up by sampling, and VACUUM makes `rows` exact.
struct RowCounts {
    uint64_t rows = 0;
    uint64_t trained = 0;  // when the current generation was made
    uint64_t added = 0;    // since then
    uint64_t misfits = 0;  // of those: far from every centroid, or in an overgrown list
};

struct Meta {
    Chain distanceless{};  // first, as in a directory page
    Stage stage = Stage::steady;
    uint32_t trainings = 0;
    RowCounts counts{};
    Progress progress{};
    GenerationInfo current{};
    // Exists while its rows are being moved.
    GenerationInfo previous{};
};

static_assert(std::is_trivially_copyable_v<Meta> && sizeof(Meta) <= pg::kBodySize);

}  // namespace braid::ivf
