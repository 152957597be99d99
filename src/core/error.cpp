#include "core/error.h"

#include <cstdarg>
#include <cstdio>

namespace braid {
namespace {

void (*interrupt_check)() = nullptr;

}  // namespace

std::string strformat(const char* format, ...) {
    va_list args;
    va_start(args, format);
    const int length = std::vsnprintf(nullptr, 0, format, args);
    va_end(args);

    std::string text(length > 0 ? length : 0, '\0');
    va_start(args, format);
    std::vsnprintf(text.data(), text.size() + 1, format, args);
    va_end(args);
    return text;
}

void check_interrupts() {
    if (interrupt_check != nullptr)
        interrupt_check();
}

void set_interrupt_check(void (*check)()) {
    interrupt_check = check;
}

}  // namespace braid
