#include "agentd/session/agent/pattern.h"

#include "common/base/text.h"

#include <fnmatch.h>
#include <string.h>

enum { MOST_GLOBS = 256, LONGEST_GLOB = 4096 };

int pattern_expand_braces(const char *glob, struct strings *globs, struct error *error)
{
    if (globs->count >= MOST_GLOBS || strlen(glob) > LONGEST_GLOB) {
        return error_set(error, "a pattern may have 4,096 bytes and 256 alternatives");
    }
    const char *open = strrchr(glob, '{');
    const char *close = open != NULL ? strchr(open, '}') : NULL;
    if (close == NULL) {
        strings_add(globs, glob);
        return 0;
    }
    for (const char *choice = open + 1; choice <= close;) {
        int length = (int)strcspn(choice, ",}");
        AUTO_FREE char *chosen =
            xasprintf("%.*s%.*s%s", (int)(open - glob), glob, length, choice, close + 1);
        if (pattern_expand_braces(chosen, globs, error) < 0) {
            return -1;
        }
        choice += length + 1;
    }
    return 0;
}

bool pattern_matches_path(const char *glob, const char *path)
{
    AUTO_STRINGS struct strings wanted = {0};
    AUTO_STRINGS struct strings names = {0};
    strings_split(&wanted, glob, strlen(glob), '/');
    strings_split(&names, path, strlen(path), '/');

    /* On a mismatch, the last pair of stars takes one more name. */
    size_t next = 0;
    size_t after_stars = 0;
    size_t taken_up_to = 0;
    for (size_t name = 0; name < names.count;) {
        if (next < wanted.count && text_equal(wanted.items[next], "**")) {
            after_stars = ++next;
            taken_up_to = name;
        } else if (next < wanted.count &&
                   (text_equal(wanted.items[next], names.items[name]) ||
                    fnmatch(wanted.items[next], names.items[name], 0) == 0)) {
            next++;
            name++;
        } else if (after_stars > 0) {
            next = after_stars;
            name = ++taken_up_to;
        } else {
            return false;
        }
    }
    return next == wanted.count;
}

/* What an escape stands for outside and inside brackets; NULL where regcomp knows it. */
static const char *translate_escape(char letter, bool in_brackets)
{
    static const struct {
        char letter;
        const char *outside;
        const char *inside;
    } escapes[] = {
        {'d', "[0-9]", "0-9"},    {'D', "[^0-9]", NULL},     {'t', "\t", "\t"},
        {'s', NULL, "[:space:]"}, {'w', NULL, "[:alnum:]_"}, {'.', NULL, "."},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(escapes); index++) {
        if (escapes[index].letter == letter) {
            return in_brackets ? escapes[index].inside : escapes[index].outside;
        }
    }
    return NULL;
}

char *pattern_to_posix(const char *expression)
{
    struct buffer out = {0};
    bool in_brackets = false;
    for (const char *next = expression; *next != '\0';) {
        size_t length = next[0] == '\\' && next[1] != '\0' ? 2 : 1;
        const char *instead = length == 2 ? translate_escape(next[1], in_brackets) : NULL;
        if (!in_brackets && text_starts_with(next, "(?:")) {
            instead = "(";
            length = 3;
        } else if (in_brackets && text_starts_with(next, "[:") && strstr(next, ":]") != NULL) {
            length = (size_t)(strstr(next, ":]") - next) + 2;
        } else if (*next == '[' || *next == ']') {
            in_brackets = *next == '[';
        }
        buffer_append(&out, instead != NULL ? instead : next,
                      instead != NULL ? strlen(instead) : length);
        next += length;
    }
    return buffer_steal(&out);
}
