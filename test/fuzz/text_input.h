// Takes the settings and the texts of a full-text target from the fuzzer's input.
#pragma once

#include <array>
#include <vector>

#include "core/text/analyzer.h"

namespace braid::fuzz {

class TextInput {
public:
    explicit TextInput(std::string_view input) : rest_(input) {}

    uint8_t byte() {
        const std::string_view first = rest_.substr(0, 1);
        rest_.remove_prefix(first.size());
        return first.empty() ? 0 : first[0];
    }

    // The next text, up to a NUL, which no text of the server's holds. Reading past its end is noticed.
    std::string_view text() {
        const std::string_view text = rest_.substr(0, rest_.find('\0'));
        rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
        const auto& copy = copies_.emplace_back(text.begin(), text.end());
        return {copy.data(), copy.size()};
    }

    std::unique_ptr<text::Analyzer> analyzer() {
        static const auto languages = text::languages();
        static const std::array<std::string, 2> stop_words = {"the", "a"};
        return text::make_analyzer(languages[byte() % languages.size()], stop_words);
    }

private:
    std::string_view rest_;
    std::vector<std::vector<char>> copies_;
};

}  // namespace braid::fuzz
