#include "common/policy/paths.h"

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

#define ANY_DIRECTORIES "**"

struct glob {
    char *text;
    struct strings names;
    bool only_directories;
};

struct path_patterns {
    struct strings sorted; /* Every pattern, to be matched as plain text. */
    struct glob *globs;    /* Those that have wildcards as well. */
    size_t glob_count;
};

struct path_patterns *path_patterns_create(const struct strings *patterns)
{
    struct path_patterns *set = xmalloc(sizeof(*set));
    for (size_t index = 0; patterns != NULL && index < patterns->count; index++) {
        const char *given = patterns->items[index];
        AUTO_STRINGS struct strings names = {0};
        strings_split(&names, given, strlen(given), '/');
        AUTO_FREE char *joined = strings_join(&names, "/");
        bool is_directory = text_ends_with(given, "/");
        strings_addf(&set->sorted, "%s%s", joined, is_directory ? "/" : "");
        if (strpbrk(given, "*?[") != NULL) {
            *ARRAY_PUSH(set->globs, set->glob_count) =
                (struct glob){xstrdup(given), names, is_directory};
            names = (struct strings){0};
        }
    }
    strings_sort(&set->sorted);
    return set;
}

/* Takes one character, or one byte of malformed UTF-8. */
static uint32_t take_character(const char **text)
{
    uint32_t character = (unsigned char)**text;
    size_t size = character < 0x80 ? 1 : text_decode_utf8(*text, strnlen(*text, 4), &character);
    *text += size > 0 ? size : 1;
    return character;
}

/* Takes one '?', [class] or plain character from a glob, and says whether `character` fits it. */
static bool take_element(const char **glob, uint32_t character)
{
    const char *at = *glob + 1;
    bool negated = **glob == '[' && (*at == '!' || *at == '^');
    at += negated ? 1 : 0;
    const char *end = **glob == '[' && *at != '\0' ? strchr(at + 1, ']') : NULL;
    if (end == NULL) {
        uint32_t wanted = take_character(glob);
        return wanted == '?' || wanted == character;
    }
    bool inside = false;
    while (at < end) {
        uint32_t low = take_character(&at);
        uint32_t high = low;
        if (*at == '-' && at + 1 < end) {
            at++;
            high = take_character(&at);
        }
        inside = inside || (character >= low && character <= high);
    }
    *glob = end + 1;
    return inside != negated;
}

/*
 * Matches the name that runs from `name` to `end`. Unlike fnmatch, this gives the same answer in
 * every locale. Only the latest star is ever retried, so the time is never exponential.
 */
static bool name_matches(const char *glob, const char *name, const char *end)
{
    size_t length = (size_t)(end - name);
    if (strncmp(glob, name, length) == 0 && glob[length] == '\0') {
        return true;
    }
    const char *retry_glob = NULL;
    const char *retry_name = NULL;
    while (name < end) {
        if (*glob == '*') {
            retry_glob = ++glob;
            retry_name = name;
        } else if (*glob == '\0' || !take_element(&glob, take_character(&name))) {
            if (retry_glob == NULL) {
                return false;
            }
            take_character(&retry_name);
            glob = retry_glob;
            name = retry_name;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

static const char *next_name(const char *path)
{
    const char *end = strchrnul(path, '/');
    return *end == '/' ? end + 1 : end;
}

/* The same search as name_matches, over whole names. It succeeds on any parent of the path. */
static bool glob_covers(const struct glob *glob, const char *path, bool is_directory)
{
    const struct strings *names = &glob->names;
    size_t index = 0;
    size_t retry_index = 0;
    const char *retry_path = NULL;
    while (index < names->count) {
        if (text_equal(names->items[index], ANY_DIRECTORIES)) {
            retry_index = ++index;
            retry_path = path;
        } else if (*path != '\0' && name_matches(names->items[index], path, strchrnul(path, '/'))) {
            index++;
            path = next_name(path);
        } else if (*path != '\0' && retry_path != NULL) {
            index = retry_index;
            retry_path = next_name(retry_path);
            path = retry_path;
        } else {
            return false;
        }
    }
    return *path != '\0' || is_directory || !glob->only_directories;
}

/* The first pattern that does not sort before the first `length` bytes of `text`, or "". */
static const char *first_from(const struct strings *sorted, const char *text, size_t length)
{
    size_t low = 0;
    size_t high = sorted->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(sorted->items[middle], text, length) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < sorted->count ? sorted->items[low] : "";
}

/* The pattern that is the first `length` bytes of `text`, or NULL. */
static const char *find_plain(const struct strings *sorted, const char *text, size_t length)
{
    const char *pattern = first_from(sorted, text, length);
    return length > 0 && strncmp(pattern, text, length) == 0 && pattern[length] == '\0' ? pattern
                                                                                        : NULL;
}

const char *path_patterns_match_entry(const struct path_patterns *patterns, const char *path,
                                      bool is_directory)
{
    if (patterns->sorted.count == 0) {
        return NULL;
    }
    AUTO_FREE char *marked = is_directory ? xasprintf("%s/", path) : NULL;
    const char *text = is_directory ? marked : path;
    for (const char *name = text; *name != '\0'; name = next_name(name)) {
        size_t length = (size_t)(strchrnul(name, '/') - text);
        const char *pattern = find_plain(&patterns->sorted, text, length);
        if (pattern == NULL && text[length] == '/') {
            pattern = find_plain(&patterns->sorted, text, length + 1);
        }
        if (pattern != NULL) {
            return pattern;
        }
    }
    for (size_t index = 0; *path != '\0' && index < patterns->glob_count; index++) {
        if (glob_covers(&patterns->globs[index], path, is_directory)) {
            return patterns->globs[index].text;
        }
    }
    return NULL;
}

const char *path_patterns_match(const struct path_patterns *patterns, const char *path)
{
    return path_patterns_match_entry(patterns, path, false);
}

static bool glob_reaches_below(const struct strings *names, const char *directory)
{
    for (size_t index = 0; index < names->count && *directory != '\0'; index++) {
        if (text_equal(names->items[index], ANY_DIRECTORIES)) {
            return true;
        }
        if (!name_matches(names->items[index], directory, strchrnul(directory, '/'))) {
            return false;
        }
        directory = next_name(directory);
    }
    return true;
}

bool path_patterns_reach_below(const struct path_patterns *patterns, const char *directory)
{
    if (*directory == '\0') {
        return patterns->sorted.count > 0;
    }
    for (size_t index = 0; index < patterns->glob_count; index++) {
        if (glob_reaches_below(&patterns->globs[index].names, directory)) {
            return true;
        }
    }
    AUTO_FREE char *prefix = xasprintf("%s/", directory);
    return text_starts_with(first_from(&patterns->sorted, prefix, strlen(prefix)), prefix) ||
           path_patterns_match(patterns, directory) != NULL;
}

/* Adds each tail of a glob that is left once its first names have matched all of `directory`. */
static void add_tails(const struct glob *glob, const char *directory, struct strings *tails)
{
    const struct strings *names = &glob->names;
    /* reached[N]: the first N names match the directory so far. */
    AUTO_FREE bool *reached = xcalloc(names->count + 1, sizeof(bool));
    reached[0] = true;
    for (const char *name = directory; *name != '\0'; name = next_name(name)) {
        for (size_t index = 0; index < names->count; index++) {
            reached[index + 1] |=
                reached[index] && text_equal(names->items[index], ANY_DIRECTORIES);
        }
        for (size_t index = names->count; index-- > 0;) {
            bool any = text_equal(names->items[index], ANY_DIRECTORIES);
            if (reached[index] && !any) {
                reached[index] = false;
                reached[index + 1] |= name_matches(names->items[index], name, strchrnul(name, '/'));
            }
        }
    }
    /* A glob that opens with two stars covers the same everywhere. */
    size_t first = text_equal(names->items[0], ANY_DIRECTORIES) ? 1 : 0;
    for (size_t index = first; index < names->count; index++) {
        if (reached[index]) {
            const struct strings rest = {.items = names->items + index,
                                         .count = names->count - index};
            AUTO_FREE char *joined = strings_join(&rest, "/");
            AUTO_FREE char *tail = xasprintf("%s%s", joined, glob->only_directories ? "/" : "");
            strings_add_unique(tails, tail);
        }
    }
}

void path_patterns_below(const struct path_patterns *patterns, const char *directory,
                         struct strings *tails)
{
    for (size_t index = 0; index < patterns->glob_count; index++) {
        add_tails(&patterns->globs[index], directory, tails);
    }
    for (size_t index = 0; index < patterns->sorted.count; index++) {
        const char *pattern = patterns->sorted.items[index];
        size_t length = strlen(directory);
        if (length > 0 && strncmp(pattern, directory, length) == 0 && pattern[length] == '/' &&
            pattern[length + 1] != '\0') {
            strings_add_unique(tails, pattern + length + 1);
        }
    }
}

void path_patterns_release(struct path_patterns **held)
{
    struct path_patterns *patterns = STEAL(*held);
    if (patterns == NULL) {
        return;
    }
    for (size_t index = 0; index < patterns->glob_count; index++) {
        free(patterns->globs[index].text);
        strings_finish(&patterns->globs[index].names);
    }
    free(patterns->globs);
    strings_finish(&patterns->sorted);
    free(patterns);
}
