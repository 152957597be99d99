#include "index/report.h"

extern "C" {
#include "utils/builtins.h"
#include "utils/jsonb.h"
}

namespace braid::index {
namespace {

JsonbValue* push(JsonbParseState*& state, JsonbIteratorToken token, JsonbValue* value = nullptr) {
    return pg::call(pushJsonbValue, &state, token, value);
}

JsonbValue text_value(std::string_view text) {
    JsonbValue value{};
    value.type = jbvString;
    value.val.string.len = static_cast<int>(text.size());
    value.val.string.val = pg::call(pnstrdup, text.empty() ? "" : text.data(), text.size());
    return value;
}

}  // namespace

Report::Report() {
    push(state_, WJB_BEGIN_OBJECT);
}

void Report::add_key(const char* key) {
    JsonbValue name = text_value(key);
    push(state_, WJB_KEY, &name);
}

void Report::add_number(const char* key, double value) {
    JsonbValue number{};
    number.type = jbvNumeric;
    number.val.numeric =
        pg::call([&] { return DatumGetNumeric(DirectFunctionCall1(float8_numeric, Float8GetDatum(value))); });
    add_key(key);
    push(state_, WJB_VALUE, &number);
}

void Report::add_text(const char* key, std::string_view value) {
    JsonbValue text = text_value(value);
    add_key(key);
    push(state_, WJB_VALUE, &text);
}

void Report::add_flag(const char* key, bool value) {
    JsonbValue flag{};
    flag.type = jbvBool;
    flag.val.boolean = value;
    add_key(key);
    push(state_, WJB_VALUE, &flag);
}

void Report::add_object(const char* key, FunctionRef<void()> fill) {
    add_key(key);
    push(state_, WJB_BEGIN_OBJECT);
    fill();
    push(state_, WJB_END_OBJECT);
}

Datum Report::finish() {
    return PointerGetDatum(pg::call(JsonbValueToJsonb, push(state_, WJB_END_OBJECT)));
}

}  // namespace braid::index
