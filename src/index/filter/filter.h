// Filter columns: the columns after the first. A method stores a fixed number of bytes for each row, and
// hands them back to be tested; only this file and column.h know what they mean.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/id_set.h"
#include "index/filter/column.h"
#include "pg/fence.h"
#include "pg/tid.h"

extern "C" {
#include "access/skey.h"
}

namespace braid::index {

// A comparison's strategy number is this plus the B-tree's. Lower numbers are for the searched column; the
// class for text in a bm25 index has both kinds.
inline constexpr int kComparisonStrategies = 20;

inline bool is_comparison(int strategy) {
    return strategy > kComparisonStrategies;
}

// 0 if the index has no filter column.
size_t filter_width(Relation index);

// `values` and `nulls` are those of the whole index row. Equal values give equal bytes.
void encode_filter_columns(Relation index, const Datum* values, const bool* nulls, std::span<std::byte> out);

// A label stands for one value of one column, in up to 17 bytes of any kind. A method that lists the rows of
// each label can find those that pass from Filter::labels. Only the types that name things have labels.
void visit_filter_labels(Relation index, const std::byte* stored, FunctionRef<void(std::string_view)> visit);

// The label of a value of the first filter column, if there is such a column and it has labels.
std::optional<std::string> first_label(Relation index, Datum value, bool is_null);

// A row's group: a number for its value of the first filter column, which must exist. A method that keeps
// a group's rows together can pass over the others with Filter::groups.
class FilterGroups {
public:
    explicit FilterGroups(Relation index) : column_(FilterColumn::of(index, 2)) {}

    uint64_t operator()(const std::byte* stored) const { return of_code(column_.load(stored)); }
    static uint64_t of_code(FilterCode code) {
        return static_cast<uint64_t>(code >> 64) * 0x9E3779B97F4A7C15 + static_cast<uint64_t>(code);
    }

private:
    FilterColumn column_;
};

struct GroupRange {
    uint64_t low;
    uint64_t high;
};

// Whether such a comparison, on a first filter column of this type, rules out groups.
bool narrows_groups(Oid type, int strategy);

// Rows by the address that indexes hold for them, as pg::tid_number gives it.
using RowSet = IdSet<uint64_t>;

class Filter {
public:
    Filter(Relation index, std::span<const ScanKeyData> keys, const RowSet* allowed);

    bool accepts_all() const { return tests_.empty() && allowed_ == nullptr; }

    // `stored` need not be aligned. May be called with a buffer locked, as may the next two.
    bool accepts(const std::byte* stored, ItemPointerData tid) const {
        for (const Test& test : tests_)
            if (!test.passes(stored))
                return false;
        return allowed_ == nullptr || allowed_->contains(pg::tid_number(tid));
    }

    // Of `count` rows whose bytes lie `stride` apart, writes the positions of those that pass the keys to
    // `out`, which has room for `count`, and returns how many they are. It does not consult allowed().
    size_t select(const std::byte* stored, size_t stride, size_t count, uint32_t* out) const;
    const RowSet* allowed() const { return allowed_; }

    // The groups in which a row may pass: in order, and apart.
    std::vector<GroupRange> groups() const;

    // For each `=`, IN or IS NULL on a column that has labels, those of which an accepted row has one.
    std::vector<std::vector<std::string>> labels() const;

    // Some accepted rows may fail the keys.
    bool needs_recheck() const { return needs_recheck_; }

private:
    // Codes for which only the operator can tell.
    struct Border {
        CodeRange codes;
        Datum argument;
    };

    // One scan key.
    struct Test {
        FilterColumn column;
        // The heads of all the codes that pass are from `low` to `low + span`.
        uint64_t low = 0;
        uint64_t span = 0;
        bool head_decides = false;
        // In order, and apart.
        std::vector<CodeRange> ranges{};
        std::vector<Border> borders{};
        ScanKeyData key;

        bool head_passes(uint64_t head) const { return head - low <= span; }
        bool passes(const std::byte* stored) const {
            return head_passes(column.head(stored)) && (head_decides || code_passes(column.load(stored)));
        }
        bool code_passes(FilterCode code) const;
        std::vector<GroupRange> groups() const;
    };
    class TestBuilder;

    std::vector<Test> tests_;
    const RowSet* allowed_;
    bool needs_recheck_ = false;
};

}  // namespace braid::index
