#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>

#include "core/vector/float_text.h"
#include "core/vector/input.h"
#include "core/vector/rules.h"

namespace braid {
namespace {

bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

// A place in a literal. All that lies before it is ASCII, since nothing else is ever accepted.
class Scanner {
public:
    Scanner(const char* type, const char* text)
        : type_(type), first_(text), at_(text), last_(text + std::strlen(text)) {}

    bool sees(char c) const { return *at_ == c; }

    bool accept(char c) {
        if (!sees(c)) {
            return false;
        }
        ++at_;
        return true;
    }

    // Returns whether there was any.
    bool skip_space() {
        const char* const start = at_;
        while (is_space(*at_)) {
            ++at_;
        }
        return at_ != start;
    }

    void expect(char c) {
        skip_space();
        if (!accept(c)) {
            throw expected(strformat("\"%c\"", c));
        }
    }

    void expect_end() {
        skip_space();
        if (at_ != last_) {
            throw error("unexpected text after the end");
        }
    }

    // A number too small for a float is zero, unless `keep_nonzero` makes that an error.
    float number(bool keep_nonzero = false) {
        skip_space();
        const ParsedFloat parsed = parse_float(at_, last_);
        if (parsed.end == at_) [[unlikely]] {
            throw expected("a number");
        }
        if (parsed.out_of_range && (keep_nonzero || parsed.value != 0)) [[unlikely]] {
            throw_out_of_range(type_, {at_, parsed.end});
        }
        if (!is_finite(parsed.value)) [[unlikely]] {
            throw_bad_element(type_, parsed.value);
        }
        at_ = parsed.end;
        return parsed.value;
    }

    // Reads numbers for as long as each is followed by a comma, or fewer. Returns their count.
    int numbers_with_commas(std::span<float> out) {
        return static_cast<int>(parse_float_run(at_, last_, out));
    }

    // One that is too large comes out as the largest, which is past every limit.
    int32_t integer() {
        skip_space();
        const bool negative = !accept('+') && accept('-');
        const char* const start = at_;
        int64_t value = 0;
        for (; *at_ >= '0' && *at_ <= '9'; ++at_) {
            value = std::min<int64_t>(value * 10 + (*at_ - '0'), std::numeric_limits<int32_t>::max());
        }
        if (at_ == start) {
            throw expected("an integer");
        }
        return static_cast<int32_t>(negative ? -value : value);
    }

    [[gnu::cold]] Error expected(const std::string& what) const {
        if (std::strncmp(at_, "...", 3) == 0) {
            return error("truncated list")
                .with_hint(
                    "NumPy and PyTorch leave elements out when they print a long array. Use tolist().");
        }
        if ((*at_ & 0x80) != 0) {
            return error("expected " + what)
                .with_hint(
                    "The character there is not ASCII. Retype it: it may only look like the right one.");
        }
        if (sees('[') || sees('{')) {
            const bool first_element =
                std::all_of(first_, at_, [](char c) { return is_space(c) || c == '[' || c == '{'; });
            if (first_element && !std::all_of(first_, at_, is_space)) {
                return error("nested list").with_hint("A value is one flat list. Pass one row of a matrix.");
            }
        }
        return error("expected " + what);
    }

    [[gnu::cold]] Error error(const std::string& problem) const {
        constexpr ptrdiff_t kContext = 24;
        const char* const from = at_ - std::min(at_ - first_, kContext);
        // Stopping at the first byte that is not ASCII cannot split a character, in any server encoding.
        const char* const to =
            std::find_if(at_, at_ + std::min(last_ - at_, kContext), [](char c) { return (c & 0x80) != 0; });
        std::string excerpt(from, to);
        std::ranges::replace_if(
            excerpt, [](char c) { return c < ' '; }, ' ');
        return Error(kInvalidText, strformat("invalid input syntax for type %s: %s at position %td", type_,
                                             problem.c_str(), at_ - first_ + 1))
            .with_detail(strformat("The input there is \"%s%s%s\".", from > first_ ? "..." : "",
                                   excerpt.c_str(), to < last_ ? "..." : ""));
    }

private:
    const char* type_;
    const char* first_;
    const char* at_;
    const char* last_;
};

int read_list(const char* type, const char* text, std::span<float, kMaxDenseDimensions> out) {
    Scanner scanner(type, text);
    scanner.skip_space();
    const bool braces = scanner.accept('{');
    if (!braces) {
        scanner.expect('[');
    }
    const char close = braces ? '}' : ']';

    int count = 0;
    int commas = 0;
    bool spaced = scanner.skip_space();
    while (!scanner.accept(close)) {
        if (count > 0) {
            const bool comma = scanner.sees(',');
            if (!comma && (!spaced || scanner.sees('\0'))) {
                throw scanner.expected(strformat("\",\" or \"%c\"", close));
            }
            commas += static_cast<int>(comma);
            // [1,5 2,5] is two numbers to much of the world, and must not pass as four.
            if (commas != 0 && commas != count) {
                throw scanner.error("both commas and spaces separate the elements")
                    .with_hint("Use one kind of separator, and a point as the decimal mark.");
            }
            scanner.accept(',');
        }
        scanner.skip_space();
        if (commas == count) {
            commas = count += scanner.numbers_with_commas(out.subspan(count));
            scanner.skip_space();
        }
        check_dimensions(type, count + 1, kMaxDenseDimensions);
        const bool quoted = braces && scanner.accept('"');
        out[count++] = scanner.number();
        if (quoted) {
            scanner.expect('"');
        }
        spaced = scanner.skip_space();
    }
    check_dimensions(type, count, kMaxDenseDimensions);
    scanner.expect_end();
    return count;
}

}  // namespace

template <Element T>
void read_dense_text(const char* text, AllocateDense<T> allocate) {
    float numbers[kMaxDenseDimensions];
    const int count = read_list(kDenseName<T>, text, numbers);
    store_elements(kDenseName<T>, UnalignedSpan<float>(numbers, count), allocate(count));
}

template void read_dense_text(const char*, AllocateDense<float>);
template void read_dense_text(const char*, AllocateDense<Half>);

void read_sparse_text(const char* text, AllocateSparse allocate) {
    struct Entry {
        int32_t index;
        float value;
    };
    Entry entries[kMaxSparseElements];
    int count = 0;

    Scanner scanner(kSparseName, text);
    scanner.expect('{');
    scanner.skip_space();
    if (!scanner.sees('}')) {
        do {
            const int32_t index = scanner.integer() - 1;
            scanner.expect(':');
            if (const float value = scanner.number(true); value != 0) {
                check_sparse_count(count + 1);
                entries[count++] = {index, value};
            }
            scanner.skip_space();
        } while (scanner.accept(','));
    }
    scanner.expect('}');
    scanner.expect('/');
    const int dimensions = scanner.integer();
    scanner.expect_end();
    check_dimensions(kSparseName, dimensions, kMaxSparseDimensions);

    if (!std::ranges::is_sorted(entries, entries + count, {}, &Entry::index)) {
        std::ranges::sort(entries, entries + count, {}, &Entry::index);
    }
    const SparseBuffer out = allocate(dimensions, count);
    for (int i = 0; i < count; ++i) {
        out.indices[i] = entries[i].index;
        out.values[i] = entries[i].value;
    }
    check_sparse_indices(out.indices, dimensions);
}

}  // namespace braid
