// A bm25query is written as a JSON object. Anyone can write one, so input trusts nothing in it.
#include <array>
#include <charconv>
#include <cmath>

#include "types/text/bm25query.h"
#include "types/text/datum.h"

extern "C" {
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"
}

namespace braid::types {
namespace {

Error invalid(const std::string& detail) {
    return Error(kInvalidText, "invalid input syntax for type bm25query").with_detail(detail);
}

std::string json_string(const std::string& text) {
    return pg::call([&] {
        StringInfoData out;
        initStringInfo(&out);
        escape_json(&out, text.c_str());
        return out.data;
    });
}

std::string json_number(double value) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string to_json(const Bm25Query& query) {
    std::string json = "{\"words\": " + json_string(query.words);
    json += query.syntax == text::Syntax::websearch ? ", \"websearch\": true" : "";
    if (!query.binding)
        return json + '}';
    const auto& [analysis, k1, b, statistics] = *query.binding;
    if (analysis.text_config.empty())
        json += ", \"language\": " + json_string(analysis.language) +
                (analysis.stopwords ? "" : ", \"stopwords\": false");
    else
        json += ", \"text_config\": " + json_string(analysis.text_config);
    if (!analysis.field_weights.empty())
        json += ", \"field_weights\": " + json_string(analysis.field_weights);
    json += ", \"k1\": " + json_number(k1) + ", \"b\": " + json_number(b) +
            ", \"rows\": " + std::to_string(statistics.rows) +
            ", \"length\": " + std::to_string(statistics.total_length) + ", \"df\": [";
    for (const uint64_t& frequency : statistics.frequencies)
        json += (&frequency == statistics.frequencies.data() ? "" : ", ") + std::to_string(frequency);
    return json + "]}";
}

double number_of(const JsonbValue& value, const char* key, double max) {
    const double number = value.type != jbvNumeric ? -1 : pg::call([&] {
        return DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(value.val.numeric)));
    });
    if (!(number >= 0 && number <= max))
        throw invalid(strformat("\"%s\" takes numbers from 0 to %.0f.", key, max));
    return number;
}

uint64_t count_of(const JsonbValue& value, const char* key) {
    const double number = number_of(value, key, kMaxCount);
    if (number != std::floor(number))
        throw invalid(strformat("\"%s\" takes whole numbers.", key));
    return static_cast<uint64_t>(number);
}

// The members of a JSON object, each with a default.
class Members {
public:
    explicit Members(const char* json)
        : root_(pg::call(
              [&] { return &DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)))->root; })) {}

    const JsonbValue* find(const char* key, jbvType type) {
        const JsonbValue* value =
            pg::call(getKeyJsonValueFromContainer, root_, key, static_cast<int>(std::strlen(key)), nullptr);
        if (value != nullptr && value->type != type)
            throw invalid(strformat("\"%s\" has a value of the wrong type.", key));
        found_ += value != nullptr ? 1 : 0;
        return value;
    }
    bool are_all_found() const { return found_ == JsonContainerSize(root_); }

    std::string string(const char* key, const std::string& otherwise = "") {
        const JsonbValue* value = find(key, jbvString);
        return value != nullptr ? std::string(value->val.string.val, value->val.string.len) : otherwise;
    }
    bool flag(const char* key, bool otherwise) {
        const JsonbValue* value = find(key, jbvBool);
        return value != nullptr ? value->val.boolean : otherwise;
    }
    double number(const char* key, double max, double otherwise) {
        const JsonbValue* value = find(key, jbvNumeric);
        return value != nullptr ? number_of(*value, key, max) : otherwise;
    }
    uint64_t count(const char* key) {
        const JsonbValue* value = find(key, jbvNumeric);
        return value != nullptr ? count_of(*value, key) : 0;
    }
    std::vector<uint64_t> counts(const char* key) {
        std::vector<uint64_t> counts;
        const JsonbValue* value = find(key, jbvBinary);
        if (value == nullptr)
            return counts;
        JsonbContainer* array = value->val.binary.data;
        if (!JsonContainerIsArray(array) || JsonContainerSize(array) > text::kMaxQueryTerms)
            throw invalid(strformat("\"%s\" takes an array with a number for each term.", key));
        for (uint32 i = 0; i < JsonContainerSize(array); ++i)
            counts.push_back(count_of(*pg::call(getIthJsonbValueFromContainer, array, i), key));
        return counts;
    }

private:
    JsonbContainer* root_;
    uint32 found_ = 0;
};

Bm25Query from_text(const char* input) {
    if (input[0] != '{')
        return {text::Syntax::any_word, input};
    Members members(input);
    Bm25Query query{members.flag("websearch", false) ? text::Syntax::websearch : text::Syntax::any_word,
                    members.string("words")};
    if (members.are_all_found())
        return query;

    Analysis analysis;
    analysis.text_config = members.string("text_config");
    if (analysis.text_config.empty()) {
        analysis.language = members.string("language", analysis.language);
        analysis.stopwords = members.flag("stopwords", true);
    } else {
        analysis.text_config =
            qualified_text_config(find_text_config(analysis.text_config), analysis.text_config);
    }
    analysis.field_weights = text::FieldWeights(members.string("field_weights")).to_string();
    query.binding = {analysis,
                     members.number("k1", kMaxK1, kDefaultK1),
                     members.number("b", 1, kDefaultB),
                     {members.count("rows"), members.count("length"), members.counts("df")}};
    if (!members.are_all_found())
        throw invalid("The object has a key that is unknown, or that does not go with \"text_config\".");
    const CompiledQuery checked(query);
    return query;
}

}  // namespace

BRAID_FUNCTION(bm25query_in) {
    return from_text(PG_GETARG_CSTRING(0)).to_datum();
}

BRAID_FUNCTION(bm25query_out) {
    return CStringGetDatum(pg::call(pstrdup, to_json(Bm25Query::from_datum(PG_GETARG_DATUM(0))).c_str()));
}

// The binary form is the text, as for json.
BRAID_FUNCTION(bm25query_recv) {
    auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
    int size = 0;
    return from_text(pg::call(pq_getmsgtext, message, message->len - message->cursor, &size)).to_datum();
}

BRAID_FUNCTION(bm25query_send) {
    const std::string json = to_json(Bm25Query::from_datum(PG_GETARG_DATUM(0)));
    return pg::call([&] {
        StringInfoData message;
        pq_begintypsend(&message);
        pq_sendtext(&message, json.data(), static_cast<int>(json.size()));
        return PointerGetDatum(pq_endtypsend(&message));
    });
}

}  // namespace braid::types
