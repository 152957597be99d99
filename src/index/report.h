#pragma once

#include <string_view>

#include "pg/fence.h"

struct JsonbParseState;

namespace braid::index {

// The jsonb object that braid_index_info returns.
class Report {
public:
    Report();

    void add_number(const char* key, double value);
    void add_text(const char* key, std::string_view value);
    void add_flag(const char* key, bool value);
    // What `fill` adds goes into a nested object.
    void add_object(const char* key, FunctionRef<void()> fill);
    Datum finish();

private:
    void add_key(const char* key);

    JsonbParseState* state_ = nullptr;
};

}  // namespace braid::index
