#include "policyd/api/json_limits.h"

#include <stdbool.h>

/* An envelope with seven attested cards has 5 levels, some 90 values and some 1,500 escapes. */
enum { MOST_LEVELS = 16, MOST_VALUES = 512, MOST_ESCAPES = 4096 };

static bool may_be_escaped(unsigned char byte)
{
    enum { DELETE = 0x7F, LEAD_OF_C1_CONTROLS = 0xC2 };
    return byte < ' ' || byte == '\\' || byte == DELETE || byte == LEAD_OF_C1_CONTROLS;
}

int json_limits_check(const char *json, struct error *error)
{
    int levels = 0;
    int values = 0;
    int escapes = 0;
    bool in_string = false;
    bool after_backslash = false;
    for (const char *at = json; *at != '\0'; at++) {
        escapes += may_be_escaped((unsigned char)*at);
        if (in_string) {
            in_string = after_backslash || *at != '"';
            after_backslash = !after_backslash && *at == '\\';
        } else {
            bool opens = *at == '[' || *at == '{';
            in_string = *at == '"';
            levels += opens - (*at == ']' || *at == '}');
            values += opens || *at == ',';
        }
        if (levels > MOST_LEVELS || values > MOST_VALUES || escapes > MOST_ESCAPES) {
            return error_set(error,
                             "it is padded beyond the limits of %d levels, %d values and %d "
                             "escaped characters",
                             MOST_LEVELS, MOST_VALUES, MOST_ESCAPES);
        }
    }
    return 0;
}
