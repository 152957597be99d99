#include "bm25/rows.h"

#include "bm25/meta.h"
#include "types/text/datum.h"

extern "C" {
#include "access/detoast.h"
}

namespace braid::bm25 {
namespace {

// A row is inverted in memory, at 16 bytes a word.
constexpr size_t kMaxTextMegabytes = 64;

}  // namespace

RowEncoder::RowEncoder(Relation index, const types::Analysis& analysis)
    : index_(index), analyzer_(analysis.analyzer()), weights_(analysis.field_weights) {}

void RowEncoder::encode(ItemPointerData tid, Datum value, bool is_null,
                        std::span<const std::byte> filter_bytes, text::RowCallback use) {
    std::optional<types::TextFields> fields;
    if (!is_null) {
        if (toast_raw_datum_size(value) - VARHDRSZ > kMaxTextMegabytes << 20)
            throw Error(kLimitExceeded,
                        strformat("text is too long for bm25 index \"%s\"", RelationGetRelationName(index_)))
                .with_detail(strformat("The limit is %zu MB.", kMaxTextMegabytes))
                .with_hint("Split it into several rows.");
        fields.emplace(value, is_on_array(index_));
    }
    row_bytes_.clear();
    text::put(row_bytes_, tid);
    row_bytes_ += text::bytes_of(filter_bytes);
    use(row_bytes_, is_null, [&](text::OccurrenceCallback visit) {
        index::visit_filter_labels(index_, filter_bytes.data(), [&](std::string_view label) {
            visit({term_of_label(label), 0, 1});
        });
        if (fields)
            text::analyze_fields(fields->get(), *analyzer_, weights_, visit);
    });
}

}  // namespace braid::bm25
