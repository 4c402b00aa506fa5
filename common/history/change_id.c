#include "common/history/change_id.h"

#include "common/base/encoding.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These are part of the format: changing one changes ids that are in seals. */
enum {
    CONTEXT = 3,
    MOST_LOOKALIKES = 64,
    LARGEST_TEXT =
        16 << 20, /* A file with a longer diff counts as a whole, as a binary one does. */
};

struct span {
    const char *start;
    size_t length;
};

/* A line of the file as it was. */
struct old_line {
    struct span text; /* Without the diff's first column. */
    size_t number;
    size_t first; /* These two locate the lines with the same text, in the sorted order. */
    size_t copies;
};

struct file {
    struct span *lines; /* Of the diff. */
    size_t line_count;
    struct old_line *old;    /* In the file's order. */
    struct old_line *sorted; /* By text, then number. */
    size_t old_count;
};

static void file_finish(struct file *file)
{
    free(file->lines);
    free(file->old);
    free(file->sorted);
}

static bool starts_with(struct span text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

/* Takes everything up to the next line that starts with `prefix`, but at least one line. */
static struct span take_until(struct span *rest, const char *newline_and_prefix)
{
    const char *found =
        memmem(rest->start, rest->length, newline_and_prefix, strlen(newline_and_prefix));
    struct span taken = {rest->start,
                         found != NULL ? (size_t)(found + 1 - rest->start) : rest->length};
    rest->start += taken.length;
    rest->length -= taken.length;
    return taken;
}

static int compare_text(struct span left, struct span right)
{
    if (left.length != right.length) {
        return left.length < right.length ? -1 : 1;
    }
    return memcmp(left.start, right.start, left.length);
}

static int compare_old_lines(const void *left, const void *right)
{
    const struct old_line *one = left;
    const struct old_line *other = right;
    int order = compare_text(one->text, other->text);
    return order != 0 ? order : (one->number > other->number) - (one->number < other->number);
}

static void read_lines(struct span body, struct file *file)
{
    while (body.length > 0) {
        struct span line = take_until(&body, "\n");
        if (starts_with(body, "\\")) { /* "\ No newline at end of file" is part of the line. */
            line.length += take_until(&body, "\n").length;
        }
        *ARRAY_PUSH(file->lines, file->line_count) = line;
        if (line.start[0] != '+') {
            struct old_line old = {{line.start + 1, line.length - 1}, .number = file->old_count};
            *ARRAY_PUSH(file->old, file->old_count) = old;
        }
    }
}

static void group_old_lines(struct file *file)
{
    if (file->old_count == 0) {
        return;
    }
    file->sorted = xcalloc(file->old_count, sizeof(*file->sorted));
    memcpy(file->sorted, file->old, file->old_count * sizeof(*file->sorted));
    qsort(file->sorted, file->old_count, sizeof(*file->sorted), compare_old_lines);
    for (size_t first = 0, end = 0; first < file->old_count; first = end) {
        while (end < file->old_count &&
               compare_text(file->sorted[first].text, file->sorted[end].text) == 0) {
            end++;
        }
        for (size_t index = first; index < end; index++) {
            file->old[file->sorted[index].number].first = first;
            file->old[file->sorted[index].number].copies = end - first;
        }
    }
}

static bool looks_alike(const struct old_line *one, const struct old_line *other, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (one[index].first != other[index].first) {
            return false;
        }
    }
    return true;
}

/*
 * Says where `count` old lines from `start` are: how many earlier places read the same. They are
 * found through the rarest line, and where even that is common the line number has to do.
 */
static void add_place(struct sha256_stream *stream, const struct file *file, size_t start,
                      size_t count)
{
    const struct old_line *rarest = NULL;
    for (size_t number = start; number < start + count; number++) {
        if (rarest == NULL || file->old[number].copies < rarest->copies) {
            rarest = &file->old[number];
        }
    }
    bool is_common = rarest == NULL || rarest->copies > MOST_LOOKALIKES;
    size_t earlier = 0;
    for (size_t index = 0; !is_common && index < rarest->copies; index++) {
        size_t number = file->sorted[rarest->first + index].number;
        size_t offset = rarest->number - start;
        earlier += number < rarest->number && number >= offset &&
                   looks_alike(&file->old[number - offset], &file->old[start], count);
    }
    char place[48];
    int length = snprintf(place, sizeof(place), "@ %s %zu\n", is_common ? "line" : "match",
                          is_common ? start : earlier);
    sha256_stream_add(stream, place, (size_t)length);
}

/* Where the hunk ends whose first changed line is `first`. */
static size_t find_hunk_end(const struct file *file, size_t first)
{
    size_t last = first;
    for (size_t index = first; index < file->line_count && index - last <= 2 * CONTEXT + 1;
         index++) {
        last = file->lines[index].start[0] != ' ' ? index : last;
    }
    return last + 1 + CONTEXT < file->line_count ? last + 1 + CONTEXT : file->line_count;
}

static void add_hunks(struct sha256_stream *stream, struct span body)
{
    CLEANUP(file_finish) struct file file = {0};
    read_lines(body, &file);
    group_old_lines(&file);
    size_t added = 0; /* So far: the difference between a line's place in the diff and the file. */
    for (size_t index = 0; index < file.line_count;) {
        if (file.lines[index].start[0] == ' ') {
            index++;
            continue;
        }
        size_t start = index > CONTEXT ? index - CONTEXT : 0;
        size_t end = find_hunk_end(&file, index);
        size_t old_start = start - added;
        for (; index < end; index++) {
            added += file.lines[index].start[0] == '+';
        }
        add_place(stream, &file, old_start, end - added - old_start);
        for (size_t line = start; line < end; line++) {
            sha256_stream_add(stream, file.lines[line].start, file.lines[line].length);
        }
    }
}

static bool is_whole_file(struct span hunk)
{
    return starts_with(hunk, "@@ -0,") || starts_with(hunk, "@@ -1,") ||
           starts_with(hunk, "@@ -1 ");
}

/* The "index" line names both versions of the file, and so is left out where the lines are read. */
static void add_file(struct sha256_stream *stream, struct span section)
{
    struct span header = take_until(&section, "\n@@ ");
    struct span body = take_until(&section, "\n@@ ");
    bool by_lines = is_whole_file(body) && section.length == 0 && body.length <= LARGEST_TEXT;
    while (header.length > 0) {
        struct span line = take_until(&header, "\n");
        if (!by_lines || !starts_with(line, "index ")) {
            sha256_stream_add(stream, line.start, line.length);
        }
    }
    if (by_lines) {
        take_until(&body, "\n");
        add_hunks(stream, body);
    }
}

void change_id_of(const char *diff, size_t length, char id[SHA256_HEX_SIZE])
{
    static const char label[] = "chock change 1\n";
    struct sha256_stream *stream = sha256_stream_create();
    sha256_stream_add(stream, label, strlen(label));
    for (struct span rest = {diff, length}; rest.length > 0;) {
        add_file(stream, take_until(&rest, "\ndiff --git "));
    }
    uint8_t digest[SHA256_SIZE];
    sha256_stream_take(stream, digest);
    sha256_stream_destroy(stream);
    hex_encode(digest, sizeof(digest), id);
}
