/* A parser for ZON, Zig's object notation. It does no I/O. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

enum {
    ZON_MAX_BYTES = 1024 * 1024,
    ZON_MAX_DEPTH = 64,
};

enum zon_kind {
    ZON_NULL,
    ZON_BOOLEAN,
    ZON_INTEGER, /* Character literals too. */
    ZON_FLOAT,   /* And integers that do not fit 64 signed bits. */
    ZON_STRING,
    ZON_ENUM,
    ZON_STRUCT,
    ZON_LIST, /* .{} is an empty list. */
};

/* Both count from 1, and columns count characters. */
struct zon_place {
    const char *file;
    uint32_t line;
    uint32_t column;
};

struct zon_value {
    enum zon_kind kind;
    struct zon_place place;
    char *name; /* Of a field; NULL otherwise. */
    struct zon_place name_place;
    union {
        bool boolean;
        int64_t integer;
        double real;
        char *text;              /* Of a string or an enum literal. It holds no NUL. */
        struct zon_value *items; /* Of a struct or a list. */
    };
    size_t count; /* Of `items`. */
};

#define AUTO_ZON CLEANUP(zon_finish)

/*
 * Parses one value from a file saved in any usual way. Errors read "FILE:LINE:COLUMN: cause".
 * `file` must outlive the value.
 */
int zon_parse(const char *file, const char *bytes, size_t length, struct zon_value *value,
              struct error *error);

/* Wipes and frees what a value holds. `{0}` is safe to finish. */
void zon_finish(struct zon_value *value);

/* Records "FILE:LINE:COLUMN: message". Yields -1. */
#define zon_error(error, place, ...) (error_record(error, __VA_ARGS__), zon_locate(error, place))

/* Puts "FILE:LINE:COLUMN: " before the recorded message. Yields -1. */
static inline int zon_locate(struct error *error, struct zon_place place)
{
    return error_wrap(error, "%s:%u:%u", place.file, place.line, place.column);
}
