#include "core/error.h"

#include <gtest/gtest.h>

namespace braid {
namespace {

TEST(Error, KeepsEveryPart) {
    const Error error =
        Error(kLimitExceeded, strformat("%d of %s", 3, "four")).with_detail("d").with_hint("h");
    EXPECT_STREQ(error.what(), "3 of four");
    EXPECT_EQ(error.sqlstate(), 5 + (4 << 6));
    EXPECT_EQ(error.detail(), "d");
    EXPECT_EQ(error.hint(), "h");
}

}  // namespace
}  // namespace braid
