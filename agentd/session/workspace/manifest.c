#include "agentd/session/workspace/manifest.h"

#include "common/base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/*
 * After the header and its NUL comes each entry: a byte of flags, two stamps and a path with its
 * NUL. A zero byte ends the list. Numbers are in this machine's byte order.
 */
static const char header[] = "chock manifest 2";
enum { PRESENT = 1, UNSETTLED = 2, IGNORED = 4, BUILT = 8, LINKED = 16 };

/* Version 1 has three strings for each entry: two stamps and a path. An empty string ends it. */
static const char first_header[] = "chock manifest 1";

bool manifest_is_link(const struct manifest_entry *entry)
{
    return S_ISLNK(entry->stamp.mode);
}

bool manifest_is_original(const struct manifest_entry *entry, const struct stat *status)
{
    return stamp_equal(entry->original, stamp_of(status));
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct manifest_entry *)left)->path,
                  ((const struct manifest_entry *)right)->path);
}

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path)
{
    struct manifest_entry key = {.path = (char *)path};
    return manifest->count == 0
               ? NULL
               : bsearch(&key, manifest->entries, manifest->count, sizeof(key), compare_entries);
}

struct manifest_entry *manifest_add(struct manifest *manifest, const struct manifest_entry *entry)
{
    struct manifest_entry duplicate = *entry;
    duplicate.path = xstrdup(entry->path);
    duplicate.is_directory = S_ISDIR(entry->stamp.mode);
    if (duplicate.is_directory) {
        duplicate.stamp.changed = 0;
    }
    *ARRAY_PUSH(manifest->entries, manifest->count) = duplicate;
    return &manifest->entries[manifest->count - 1];
}

void manifest_sort(struct manifest *manifest)
{
    if (manifest->count > 0) {
        qsort(manifest->entries, manifest->count, sizeof(*manifest->entries), compare_entries);
    }
}

void manifest_merge(struct manifest *manifest, struct manifest *newer)
{
    if (newer->count == 0) {
        return;
    }
    struct manifest merged = {0};
    size_t old = 0;
    for (size_t index = 0; index <= newer->count; index++) {
        struct manifest_entry *entry = index < newer->count ? &newer->entries[index] : NULL;
        for (; old < manifest->count; old++) {
            int order = entry != NULL ? compare_entries(&manifest->entries[old], entry) : -1;
            if (order > 0) {
                break;
            }
            if (order == 0) {
                free(manifest->entries[old].path);
            } else {
                *ARRAY_PUSH(merged.entries, merged.count) = manifest->entries[old];
            }
        }
        if (entry != NULL && entry->stamp.mode != 0) {
            *ARRAY_PUSH(merged.entries, merged.count) = *entry;
            entry->path = NULL;
        }
    }
    free(manifest->entries);
    *manifest = merged;
    manifest_finish(newer);
}

const char *manifest_git_part(const char *path)
{
    for (const char *found = strstr(path, ".git"); found != NULL;
         found = strstr(found + 1, ".git")) {
        const char *after = found + strlen(".git");
        if ((found == path || found[-1] == '/') && (*after == '\0' || *after == '/')) {
            return *after == '/' ? after + 1 : after;
        }
    }
    return NULL;
}

void manifest_format(const struct manifest *manifest, struct buffer *out)
{
    buffer_append(out, header, sizeof(header));
    for (size_t index = 0; index < manifest->count; index++) {
        const struct manifest_entry *entry = &manifest->entries[index];
        buffer_append_byte(out,
                           (char)(PRESENT | (entry->is_unsettled ? UNSETTLED : 0) |
                                  (entry->is_ignored ? IGNORED : 0) |
                                  (entry->is_built ? BUILT : 0) | (entry->is_linked ? LINKED : 0)));
        buffer_append(out, &entry->stamp, sizeof(entry->stamp));
        buffer_append(out, &entry->original, sizeof(entry->original));
        buffer_append(out, entry->path, strlen(entry->path) + 1);
    }
    buffer_append_byte(out, 0);
}

static const char *take_string(const char **text, const char *end)
{
    const char *start = *text;
    const char *terminator = memchr(start, '\0', (size_t)(end - start));
    if (terminator == NULL) {
        return NULL;
    }
    *text = terminator + 1;
    return start;
}

/* Each of the next two returns the entry's path, or NULL if the text ends too soon. */
static const char *take_entry(const char **text, const char *end, struct manifest_entry *entry)
{
    if ((size_t)(end - *text) < 1 + 2 * sizeof(struct stamp)) {
        return NULL;
    }
    unsigned flags = (unsigned char)**text;
    entry->is_unsettled = (flags & UNSETTLED) != 0;
    entry->is_ignored = (flags & IGNORED) != 0;
    entry->is_built = (flags & BUILT) != 0;
    entry->is_linked = (flags & LINKED) != 0;
    memcpy(&entry->stamp, *text + 1, sizeof(struct stamp));
    memcpy(&entry->original, *text + 1 + sizeof(struct stamp), sizeof(struct stamp));
    *text += 1 + 2 * sizeof(struct stamp);
    return take_string(text, end);
}

/* Each number follows a colon, in hexadecimal with its lowest digit first. */
static struct stamp parse_first_stamp(const char *text)
{
    uint64_t fields[7] = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(fields) && (text = strchr(text, ':')) != NULL;
         index++) {
        text++;
        for (unsigned shift = 0; shift < 64 && isxdigit((unsigned char)*text); shift += 4) {
            fields[index] |= strtoull((char[]){*text++, '\0'}, NULL, 16) << shift;
        }
    }
    return (struct stamp){fields[0], fields[1], fields[2], fields[3] * 1000000000 + fields[4],
                          fields[5] * 1000000000 + fields[6]};
}

static const char *take_first_entry(const char **text, const char *end,
                                    struct manifest_entry *entry)
{
    const char *stamp = take_string(text, end);
    const char *original = take_string(text, end);
    if (original == NULL) {
        return NULL;
    }
    entry->stamp = parse_first_stamp(stamp);
    entry->original = parse_first_stamp(original);
    entry->is_unsettled = text_ends_with(original, "?");
    return take_string(text, end);
}

int manifest_parse(const char *text, size_t length, struct manifest *manifest, struct error *error)
{
    const char *end = text + length;
    const char *version = take_string(&text, end);
    bool is_first = text_equal(version, first_header);
    if (!is_first && !text_equal(version, header)) {
        return error_set(error, "the manifest is damaged, or was written by a later chock");
    }
    manifest->is_unmarked = is_first;
    while (end - text != 1 || *text != 0) {
        struct manifest_entry entry = {0};
        const char *path = (is_first ? take_first_entry : take_entry)(&text, end, &entry);
        if (path == NULL || (manifest->count > 0 &&
                             strcmp(manifest->entries[manifest->count - 1].path, path) >= 0)) {
            return error_set(error, "the manifest is damaged at entry %zu", manifest->count + 1);
        }
        entry.path = xstrdup(path);
        entry.is_directory = S_ISDIR(entry.stamp.mode);
        *ARRAY_PUSH(manifest->entries, manifest->count) = entry;
    }
    return 0;
}

int manifest_read(const char *path, struct manifest *manifest, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        return error_errno(error, "cannot read %s", path);
    }
    /* A manifest is replaced and never written in place, so mapping it is safe. */
    size_t length = (size_t)status.st_size;
    char *text = mmap(NULL, length + 1, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (text == MAP_FAILED) {
        return error_errno(error, "cannot read %s", path);
    }
    int result = manifest_parse(text, length, manifest, error);
    munmap(text, length + 1);
    if (result < 0) {
        manifest_finish(manifest);
        return error_wrap(error, "%s", path);
    }
    return 0;
}

int manifest_write(const char *path, const struct manifest *manifest, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    manifest_format(manifest, &text);
    return file_replace(path, text.data, text.length, 0600, error);
}

void manifest_finish(struct manifest *manifest)
{
    for (size_t index = 0; index < manifest->count; index++) {
        free(manifest->entries[index].path);
    }
    free(manifest->entries);
    *manifest = (struct manifest){0};
}
