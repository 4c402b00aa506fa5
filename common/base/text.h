/* Small operations on text. Nothing here does I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <stdint.h>

/* False if either is NULL, so that an absent JSON field can be compared directly. */
bool text_equal(const char *left, const char *right);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Whether an array of words holds the text. */
#define TEXT_IN_ARRAY(text, array) text_is_among(text, array, ARRAY_LENGTH(array))
bool text_is_among(const char *text, const char *const *words, size_t count);

/* Whether every byte is printable ASCII other than a space. */
bool text_is_visible_ascii(const char *text);

/* Lowers ASCII letters in place, and returns `text`. */
char *text_lower(char *text);

/* Copies into a fixed array and terminates it. False if the text had to be cut. */
bool text_copy(char *target, size_t size, const char *text);

/* Frees `*text`, and puts a copy of `value`, which may be NULL, in its place. */
void text_replace(char **text, const char *value);

/* Removes ASCII white space from both ends, in place, and returns `text`. */
char *text_trim(char *text);

/* Parses decimal digits alone: no sign, space or suffix. False if malformed or above `maximum`. */
bool text_parse_unsigned(const char *text, uint64_t maximum, uint64_t *value);

/* Reads digits with an optional fraction, in any locale. Returns what follows them. */
const char *text_take_decimal(const char *text, double *number);

/* Parses whole bytes, or a number with a unit from B to TiB: "4096", "64KiB", "1.5 GiB". */
bool text_parse_size(const char *text, uint64_t maximum, uint64_t *bytes);

/* Decodes one UTF-8 character. Returns its length, or 0 if it is malformed or cut short. */
size_t text_decode_utf8(const char *text, size_t length, uint32_t *character);
void text_append_utf8(struct buffer *out, uint32_t character);
bool text_is_utf8(const char *text, size_t length);

/* The 1-based line and column, in characters, of a byte offset. */
void text_position(const char *text, size_t offset, size_t *line, size_t *column);

/*
 * Rewrites a file as editors and shells save it into plain UTF-8 with LF line ends: drops a byte
 * order mark, converts UTF-16 that has one, and turns CRLF and lone CR into LF.
 */
int text_normalise_saved(struct buffer *text, struct error *error);

enum text_layout {
    TEXT_ONE_LINE,   /* Newlines and tabs are escaped too. */
    TEXT_MANY_LINES, /* Newlines and tabs pass. */
};

/*
 * Appends text that is safe on a terminal: control characters, direction overrides, invisible
 * characters and malformed UTF-8 become visible escapes.
 */
void text_append_safe(struct buffer *out, const char *text, size_t length, enum text_layout layout);

/* The TEXT_ONE_LINE form of a string, on the heap. */
NEVER_NULL char *text_safe(const char *text);

/* The entry of the NULL-terminated `choices` that `word` is a near miss of, or NULL. */
const char *text_suggest(const char *word, const char *const *choices);
