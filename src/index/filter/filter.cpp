#include "index/filter/filter.h"

#include <algorithm>
#include <numeric>

#include "pg/array.h"
#include "pg/catalog.h"
#include "pg/detoast.h"

extern "C" {
#include "access/stratnum.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
}

namespace braid::index {
namespace {

bool holds(const ScanKeyData& key, Datum value, Datum argument) {
    return DatumGetBool(
        pg::call(FunctionCall2Coll, const_cast<FmgrInfo*>(&key.sk_func), key.sk_collation, value, argument));
}

// Every label of the enum that `label` belongs to.
std::vector<Datum> enum_values_beside(Datum label) {
    CatCList* rows = pg::call([&] {
        // Adding a label locks no table, so the snapshot may see one that the cache has not heard of.
        AcceptInvalidationMessages();
        const Oid type = pg::catalog_row<FormData_pg_enum>(ENUMOID, DatumGetObjectId(label)).enumtypid;
        return SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
    });
    std::vector<Datum> labels;
    labels.reserve(rows->n_members);
    for (int i = 0; i < rows->n_members; ++i)
        labels.push_back(
            ObjectIdGetDatum(reinterpret_cast<Form_pg_enum>(GETSTRUCT(&rows->members[i]->tuple))->oid));
    ReleaseSysCacheList(rows);
    return labels;
}

bool has_labels(const FilterColumn& column) {
    const Oid type = column.type;
    return type == INT2OID || type == INT4OID || type == INT8OID || type == ANYENUMOID || type == UUIDOID ||
           type == TEXTOID;
}

FilterCode stored_code(const FilterColumn& column, Datum value, bool is_null) {
    return is_null ? column.null_code() : std::min(column.encode(value), column.null_code() - 1);
}

std::string label_of(const FilterColumn& column, int number, FilterCode code) {
    std::string label(1, static_cast<char>(number));
    for (int i = column.width - 1; i >= 0; --i)
        label += static_cast<char>(code >> (8 * i));
    return label;
}

constexpr GroupRange kAllGroups{0, UINT64_MAX};

// Leaves them in order, and apart.
template <class Range>
void merge_ranges(std::vector<Range>& ranges) {
    std::ranges::sort(ranges, {}, &Range::low);
    size_t kept = 0;
    for (const Range& range : ranges) {
        if (kept > 0 && (range.low == 0 || range.low - 1 <= ranges[kept - 1].high))
            ranges[kept - 1].high = std::max(ranges[kept - 1].high, range.high);
        else
            ranges[kept++] = range;
    }
    ranges.resize(kept);
}

std::vector<GroupRange> intersect(const std::vector<GroupRange>& first,
                                  const std::vector<GroupRange>& second) {
    std::vector<GroupRange> common;
    for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();
         ++(a->high < b->high ? a : b))
        if (a->low <= b->high && b->low <= a->high)
            common.push_back({std::max(a->low, b->low), std::min(a->high, b->high)});
    return common;
}

// Branch-free, since whether a row passes cannot be predicted.
template <class Word>
size_t select_heads(const FilterColumn& column, uint64_t low, uint64_t span, const std::byte* stored,
                    size_t stride, size_t count, uint32_t* out) {
    const FilterColumn local = column;
    size_t found = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
        out[found] = static_cast<uint32_t>(i);
        found += local.read<Word>(stored + i * stride) - low <= span;
    }
    return found;
}

}  // namespace

size_t filter_width(Relation index) {
    const FilterColumn last = FilterColumn::of(index, IndexRelationGetNumberOfKeyAttributes(index));
    return last.offset + last.width;
}

void encode_filter_columns(Relation index, const Datum* values, const bool* nulls, std::span<std::byte> out) {
    for (int i = 1; i < IndexRelationGetNumberOfKeyAttributes(index); ++i) {
        const FilterColumn column = FilterColumn::of(index, i + 1);
        column.store(stored_code(column, values[i], nulls[i]), out.data());
    }
}

void visit_filter_labels(Relation index, const std::byte* stored, FunctionRef<void(std::string_view)> visit) {
    for (int number = 2; number <= IndexRelationGetNumberOfKeyAttributes(index); ++number)
        if (const FilterColumn column = FilterColumn::of(index, number); has_labels(column))
            visit(label_of(column, number, column.load(stored)));
}

std::optional<std::string> first_label(Relation index, Datum value, bool is_null) {
    if (IndexRelationGetNumberOfKeyAttributes(index) < 2)
        return std::nullopt;
    const FilterColumn column = FilterColumn::of(index, 2);
    if (!has_labels(column))
        return std::nullopt;
    return label_of(column, 2, stored_code(column, value, is_null));
}

bool narrows_groups(Oid type, int strategy) {
    return strategy == kComparisonStrategies + BTEqualStrategyNumber || (type != TEXTOID && type != UUIDOID);
}

// Turns a scan key into the codes that pass it.
class Filter::TestBuilder {
public:
    TestBuilder(Relation index, const ScanKeyData& key)
        : test_{.column = FilterColumn::of(index, key.sk_attno), .key = key},
          null_(test_.column.null_code()) {
        if ((key.sk_flags & SK_SEARCHNULL) != 0) {
            test_.ranges.push_back({null_, null_});
        } else if ((key.sk_flags & SK_SEARCHNOTNULL) != 0) {
            add_range({0, null_});
        } else if ((key.sk_flags & SK_SEARCHARRAY) != 0) {
            for (const Datum element : pg::array_elements(key.sk_argument))
                add_comparison(element);
        } else {
            add_comparison(key.sk_argument);
        }
    }

    bool needs_recheck() const { return needs_recheck_; }

    Test finish() && {
        merge_ranges(test_.ranges);
        CodeRange hull{null_, 0};
        const auto cover = [&](const CodeRange& codes) {
            hull = {std::min(hull.low, codes.low), std::max(hull.high, codes.high)};
        };
        std::ranges::for_each(test_.ranges, cover);
        std::ranges::for_each(test_.borders, cover, &Border::codes);
        test_.low = test_.column.head_of(hull.low);
        test_.span = test_.column.head_of(std::max(hull.low, hull.high)) - test_.low;
        test_.head_decides = test_.ranges.size() == 1 && test_.borders.empty() && test_.column.width <= 8;
        return std::move(test_);
    }

private:
    int strategy() const { return test_.key.sk_strategy - kComparisonStrategies; }

    void add_comparison(Datum argument) {
        const ScanKeyData& key = test_.key;
        const Oid type = test_.column.type;
        const bool is_equality = strategy() == BTEqualStrategyNumber;
        if (type == ANYENUMOID && !is_equality) {
            for (const Datum label : enum_values_beside(argument))
                if (holds(key, label, argument))
                    add_range({DatumGetObjectId(label), DatumGetObjectId(label)});
        } else if (type == TEXTOID &&
                   !(is_equality && pg::call(get_collation_isdeterministic, key.sk_collation))) {
            add_collated_comparison(argument);
        } else {
            add_ordered(test_.column.place(argument, OidIsValid(key.sk_subtype) ? key.sk_subtype : type),
                        argument);
        }
    }

    // Only under "C" do the first bytes of a text say anything about its place.
    void add_collated_comparison(Datum argument) {
        argument = pg::detoast(argument);
        // The first comparison reads the catalog, which is best not done under a buffer lock.
        holds(test_.key, argument, argument);
        const FilterCode code = test_.column.encode(argument);
        const FilterCode unknown = test_.key.sk_collation == C_COLLATION_OID ? ~uint64_t{0} : null_;
        add_ordered({{code & ~unknown, code | unknown}, false}, argument);
    }

    void add_ordered(const Place& place, Datum argument) {
        const int strategy = this->strategy();
        const bool has_equal = strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber;
        if (strategy < BTEqualStrategyNumber && place.codes.low > 0)
            add_range({0, place.codes.low - 1});
        if (strategy > BTEqualStrategyNumber && place.codes.high < null_)
            add_range({place.codes.high + 1, null_});
        if (place.is_exact) {
            if (has_equal)
                add_range(place.codes);
            return;
        }
        needs_recheck_ = true;
        Datum value = 0;
        FilterColumn::Buffer buffer;
        if (place.codes.low == place.codes.high &&
            !test_.column.decode(stored(place.codes).low, value, buffer))
            add_range(place.codes);
        else
            test_.borders.push_back({stored(place.codes), argument});
    }

    void add_range(const CodeRange& codes) {
        needs_recheck_ |= codes.contains(null_) != codes.contains(null_ - 1);
        test_.ranges.push_back(stored(codes));
    }

    CodeRange stored(const CodeRange& codes) const {
        return {std::min(codes.low, null_ - 1), std::min(codes.high, null_ - 1)};
    }

    Test test_;
    FilterCode null_;
    bool needs_recheck_ = false;
};

bool Filter::Test::code_passes(FilterCode code) const {
    const auto range = std::ranges::lower_bound(ranges, code, {}, &CodeRange::high);
    if (range != ranges.end() && range->low <= code)
        return true;
    return std::ranges::any_of(borders, [&](const Border& border) {
        Datum value = 0;
        FilterColumn::Buffer buffer;
        return border.codes.contains(code) &&
               (!column.decode(code, value, buffer) || holds(key, value, border.argument));
    });
}

std::vector<GroupRange> Filter::Test::groups() const {
    std::vector<GroupRange> groups;
    const auto add = [&](const CodeRange& codes) {
        // The groups of wide codes are not in their order.
        groups.push_back(column.width <= 8 || codes.low == codes.high
                             ? GroupRange{FilterGroups::of_code(codes.low), FilterGroups::of_code(codes.high)}
                             : kAllGroups);
    };
    std::ranges::for_each(ranges, add);
    std::ranges::for_each(borders, add, &Border::codes);
    merge_ranges(groups);
    return groups;
}

Filter::Filter(Relation index, std::span<const ScanKeyData> keys, const RowSet* allowed) : allowed_(allowed) {
    for (const ScanKeyData& key : keys) {
        TestBuilder builder(index, key);
        needs_recheck_ |= builder.needs_recheck();
        tests_.push_back(std::move(builder).finish());
    }
    // The tests that may call an operator go last.
    std::ranges::partition(tests_, [](const Test& test) { return test.borders.empty(); });
}

size_t Filter::select(const std::byte* stored, size_t stride, size_t count, uint32_t* out) const {
    if (tests_.empty()) {
        std::iota(out, out + count, 0);
        return count;
    }
    const Test& first = tests_.front();
    const int width = first.column.width;
    const auto select_by_width = width == 1   ? select_heads<uint8_t>
                                 : width == 2 ? select_heads<uint16_t>
                                 : width == 4 ? select_heads<uint32_t>
                                              : select_heads<uint64_t>;
    uint32_t* end = out + select_by_width(first.column, first.low, first.span, stored, stride, count, out);
    for (const Test& test : std::span(tests_).subspan(first.head_decides ? 1 : 0))
        end = std::remove_if(out, end, [&](uint32_t row) { return !test.passes(stored + row * stride); });
    return end - out;
}

std::vector<std::vector<std::string>> Filter::labels() const {
    std::vector<std::vector<std::string>> choices;
    for (const Test& test : tests_) {
        const bool names_values = test.key.sk_strategy == kComparisonStrategies + BTEqualStrategyNumber ||
                                  (test.key.sk_flags & SK_SEARCHNULL) != 0;
        if (!names_values || !has_labels(test.column) || !test.borders.empty())
            continue;
        std::vector<std::string>& labels = choices.emplace_back();
        // NULL's code may be the largest that there is, and wrap around.
        for (const CodeRange& range : test.ranges)
            for (FilterCode code = range.low; range.contains(code); ++code)
                labels.push_back(label_of(test.column, test.key.sk_attno, code));
    }
    return choices;
}

std::vector<GroupRange> Filter::groups() const {
    std::vector<GroupRange> groups = {kAllGroups};
    for (const Test& test : tests_)
        if (test.column.offset == 0)
            groups = intersect(groups, test.groups());
    return groups;
}

}  // namespace braid::index
