// Any bytes are a text, in any language, and give terms that an index can store.
#include <map>

#include "core/text/term_table.h"
#include "fuzz.h"
#include "text_input.h"

void braid::fuzz::test_one(std::string_view bytes) {
    TextInput input(bytes);
    const auto analyzer = input.analyzer();
    const std::string_view body = input.text();
    for (const auto offsets : {text::Offsets::no, text::Offsets::yes}) {
        std::map<std::string, uint32_t> positions;
        analyzer->analyze(body, offsets, 0, [&](const text::Token& token) {
            require(!token.term.empty() && token.term.size() <= text::kMaxTermBytes, "a term fits an index");
            uint32_t& position = positions[std::string(token.term)];
            require(token.position >= position, "a term's positions never decrease");
            position = token.position;
            if (offsets == text::Offsets::yes) {
                require(token.begin <= token.end && token.end <= body.size(), "a token lies in the text");
            }
        });
    }
    require(analyzer->prefix_of(body).size() <= text::kMaxTermBytes, "a prefix fits an index");
}
