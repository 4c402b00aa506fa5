#include "common/policy/path_syntax.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

/* An opening slash means the project's root, so a path of the machine would cover nothing. */
static bool is_outside_project(const char *written)
{
    static const char *const tops[] = {"~", "/home", "/Users", "/root", "/etc"};
    for (size_t index = 0; index < ARRAY_LENGTH(tops); index++) {
        if (path_is_within(written, tops[index]) && !text_equal(written, "~")) {
            return true;
        }
    }
    return false;
}

static int split_names(const char *written, struct strings *names, struct error *error)
{
    if (is_outside_project(written)) {
        return error_set(error, "'%.200s' must be relative to the project's root", written);
    }
    AUTO_STRINGS struct strings all = {0};
    strings_split(&all, written, strlen(written), '/');
    for (size_t index = 0; index < all.count; index++) {
        const char *name = all.items[index];
        if (text_equal(name, "..")) {
            return error_set(error, "'%.200s' cannot use '..'", written);
        }
        if (strstr(name, "**") != NULL && !text_equal(name, "**")) {
            return error_set(error, "in '%.200s', ** must be a whole name, as in **/*.key",
                             written);
        }
        if (!text_equal(name, ".")) {
            strings_add(names, name);
        }
    }
    return names->count > 0
               ? 0
               : error_set(error, "'%.200s' names nothing inside the project", written);
}

/* The pattern reads the same if it is written again, so lists and diffs can show it. */
static int add_pattern(const char *written, struct strings *patterns, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    if (split_names(written, &names, error) < 0) {
        return -1;
    }
    bool is_directory = text_ends_with(written, "/");
    const char *start = "";
    if (names.count == 1 && (is_directory || strpbrk(written, "*?[") != NULL)) {
        start = text_starts_with(written, names.items[0]) && !text_starts_with(written, "./")
                    ? "**/"
                    : "/";
    }
    AUTO_FREE char *joined = strings_join(&names, "/");
    strings_addf(patterns, "%s%s%s", start, joined, is_directory ? "/" : "");
    return 0;
}

/* Splits the first {a,b} to close. As in a shell, braces that hold no comma are plain text. */
static bool split_braces(const char *text, struct strings *choices)
{
    const char *open[PATH_MAX];
    bool has_comma[PATH_MAX];
    size_t depth = 0;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '{') {
            open[depth] = at;
            has_comma[depth++] = false;
        } else if (*at == ',' && depth > 0) {
            has_comma[depth - 1] = true;
        } else if (*at == '}' && depth > 0 && has_comma[--depth]) {
            for (const char *choice = open[depth] + 1; choice <= at;) {
                const char *comma = memchr(choice, ',', (size_t)(at - choice));
                const char *end = comma != NULL ? comma : at;
                strings_addf(choices, "%.*s%.*s%s", (int)(open[depth] - text), text,
                             (int)(end - choice), choice, at + 1);
                choice = end + 1;
            }
            return true;
        }
    }
    return false;
}

int path_syntax_expand(const char *written, struct strings *patterns, struct error *error)
{
    if (strlen(written) >= PATH_MAX) {
        return error_set(error, "a path is longer than the limit of %d bytes", PATH_MAX - 1);
    }
    /* A text that is split adds its choices to the end of the list. */
    AUTO_STRINGS struct strings texts = {0};
    AUTO_STRINGS struct strings choices = {0};
    size_t splits = 0;
    strings_add(&texts, written);
    for (size_t index = 0; index < texts.count; index++) {
        if (split_braces(texts.items[index], &texts)) {
            splits++;
        } else {
            strings_add_unique(&choices, texts.items[index]);
        }
        if (texts.count - splits > PATH_SYNTAX_MOST_CHOICES) {
            return error_set(error, "the braces of '%.200s' make more than %d choices", written,
                             PATH_SYNTAX_MOST_CHOICES);
        }
    }
    for (size_t index = 0; index < choices.count; index++) {
        if (add_pattern(choices.items[index], patterns, error) < 0) {
            return -1;
        }
    }
    return patterns->count <= PATH_SYNTAX_MOST_PATTERNS
               ? 0
               : error_set(error, "with its braces, the list has more than %d paths",
                           PATH_SYNTAX_MOST_PATTERNS);
}

const char *path_syntax_mistake(const char *written)
{
    size_t length = strlen(written);
    if (written[0] == '!') {
        return "an opening ! makes no exception here. Put the path in .allow_read, or open with ./";
    }
    if (strchr(written, '\\') != NULL) {
        return "a backslash neither separates names nor escapes here. Write / or [*]";
    }
    if (length > 0 &&
        (isspace((unsigned char)written[0]) || isspace((unsigned char)written[length - 1]) ||
         (strchr(written, '{') != NULL && strstr(written, ", ") != NULL))) {
        return "a space counts as part of a name. Take it out, or write [ ]";
    }
    const char *brace = strrchr(written, '{');
    return brace != NULL && strchr(brace, '}') == NULL ? "a brace is not closed" : NULL;
}
