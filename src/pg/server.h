// The server's basic headers. Include this before any other of them.
#pragma once

// port.h redefines printf and its kin, so the standard headers that use those names come first.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>

extern "C" {
#include "postgres.h"

#include "access/htup_details.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/itemptr.h"
#include "utils/rel.h"
}

// PostgreSQL 15 leaves this empty, which under hidden visibility would hide our entry points.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

static_assert(PG_VERSION_NUM >= 150000, "pg_braid needs PostgreSQL 15 or later");
