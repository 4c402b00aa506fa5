/* What must be true of the escape filter's output, written apart from the filter and its rules. */
#pragma once

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

static inline bool oracle_string_is_harmless(const char *string)
{
    static const char *const starts[] = {"]0;",    "]1;",  "]2;",  "]4;",  "]8;",  "]9;4;", "]10",
                                         "]11",    "]12;", "]17;", "]19;", "]22;", "]66;",  "]133;",
                                         "]7501;", "]P",   "]R",   "k",    "P+q",  "P$q",   "P="};
    for (size_t index = 0; index < ARRAY_LENGTH(starts); index++) {
        if (text_starts_with(string, starts[index])) {
            return true;
        }
    }
    if (string[0] == 'P') {
        return string[1 + strspn(string + 1, "0123456789;")] == 'q';
    }
    const char *keys_end = string + strcspn(string, ";");
    for (const char *key = string; (key = strstr(key, "t=")) != NULL && key < keys_end; key++) {
        if (key[2] != 'd') {
            return false;
        }
    }
    return text_starts_with(string, "_G");
}

static inline bool oracle_control_is_harmless(const char *control)
{
    char final = control[strlen(control) - 1];
    long first = strtol(control + 1, NULL, 10);
    if (final == 't' && strchr(control, '$') == NULL) {
        return first >= 14 && first <= 23 && first != 20 && first != 21;
    }
    for (const char *mode = control + 1; mode != NULL && control[1] == '?' && strchr("hl", final);
         mode = strchr(mode + 1, ';')) {
        long number = strtol(mode + 1, NULL, 10);
        if (number == 2 || number == 3 || number == 38 || number == 46 || number == 5522) {
            return false;
        }
    }
    return final != 'i' && final != 'y' && strstr(control, "\"p") == NULL;
}

/* Moves past the sequence that follows an ESC. False unless it is whole and harmless. */
static inline bool oracle_take_sequence(const char **text)
{
    const char *start = *text;
    const char *end = start + (start[0] == '[');
    bool is_string = start[0] != '\0' && strchr("]P_^Xk", start[0]) != NULL;
    while (is_string ? (unsigned char)*end >= ' '
                     : *end >= ' ' && *end < (start[0] == '[' ? '@' : '0')) {
        end++;
    }
    AUTO_FREE char *sequence = xstrndup(start, (size_t)(end - start) + !is_string);
    *text = end + (*end == '\033' ? 2 : 1);
    if (is_string) {
        return (text_starts_with(end, "\033\\") || (*end == '\a' && start[0] == ']')) &&
               oracle_string_is_harmless(sequence);
    }
    return *end >= '0' && *end <= '~' &&
           (start[0] == '[' ? oracle_control_is_harmless(sequence)
                            : strchr("% Z", start[0]) == NULL);
}

/* Whether output for a UTF-8 terminal is all whole, and acts only on the screen. */
static inline bool oracle_is_harmless(const char *text, size_t length)
{
    if (strlen(text) != length || !text_is_utf8(text, length)) {
        return false;
    }
    for (const char *lead = text; (lead = strchr(lead, '\xC2')) != NULL; lead++) {
        if ((unsigned char)lead[1] < 0xA0) {
            return false;
        }
    }
    while (*text != '\0') {
        unsigned char byte = (unsigned char)*text++;
        if (byte == '\033' ? !oracle_take_sequence(&text)
                           : byte < '\a' || (byte > 0x0F && byte < ' ')) {
            return false;
        }
    }
    return true;
}
