#pragma once

#include <exception>
#include <string>
#include <utility>

namespace braid {

// Packs a SQLSTATE as the server does, so its ERRCODE_ constants and these are interchangeable.
constexpr int sqlstate(const char (&code)[6]) {
    int packed = 0;
    for (int i = 0; i < 5; ++i)
        packed += ((code[i] - '0') & 0x3F) << (6 * i);
    return packed;
}

inline constexpr int kDataException = sqlstate("22000");
inline constexpr int kValueOutOfRange = sqlstate("22003");
inline constexpr int kInvalidParameter = sqlstate("22023");
inline constexpr int kInvalidText = sqlstate("22P02");
inline constexpr int kLimitExceeded = sqlstate("54000");
inline constexpr int kInternalError = sqlstate("XX000");
inline constexpr int kIndexCorrupted = sqlstate("XX002");

// printf into a string.
std::string strformat(const char* format, ...) __attribute__((format(__printf__, 1, 2)));

// An error for the user. pg::fence turns it into an ereport.
class Error : public std::exception {
public:
    Error(int sqlstate, std::string message) : sqlstate_(sqlstate), message_(std::move(message)) {}

    Error with_detail(std::string detail) && {
        detail_ = std::move(detail);
        return std::move(*this);
    }
    Error with_hint(std::string hint) && {
        hint_ = std::move(hint);
        return std::move(*this);
    }

    const char* what() const noexcept override { return message_.c_str(); }
    int sqlstate() const { return sqlstate_; }
    const std::string& detail() const { return detail_; }
    const std::string& hint() const { return hint_; }

private:
    int sqlstate_;
    std::string message_;
    std::string detail_;
    std::string hint_;
};

// Every long loop calls this. It throws if the host wants the work cancelled.
void check_interrupts();
void set_interrupt_check(void (*check)());

}  // namespace braid
