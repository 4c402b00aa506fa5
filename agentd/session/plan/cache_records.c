#include "agentd/session/plan/cache_records.h"

#include "agentd/session/workspace/package_settings.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RECORD_BYTES = 1 << 20 };

static const struct record {
    const char *cache;
    const char *directories; /* A glob under the cache. */
    const char *name;        /* An extended glob, at any depth in those if `is_deep`. */
    bool is_deep;
    const char *marks[2]; /* Only lines that hold either are looked at. */
} records[] = {
    {"repository", "*/*", "@(*.lastUpdated|resolver-status.properties)", true, {"", ""}},
    {"registry", "index/*", "config.json", false, {"", ""}},
    {"pip", "wheels/*/*/*/*", "origin.json", false, {"", ""}},
    {"corepack", "v1/*/*", ".corepack", false, {"", ""}},
    {"yarn",
     "v*/*/node_modules/[!@]*",
     ".yarn-metadata.json",
     false,
     {"\"resolved\":", "\"reference\":"}},
    {"yarn",
     "v*/npm-@*/node_modules/@*/*",
     ".yarn-metadata.json",
     false,
     {"\"resolved\":", "\"reference\":"}},
};

struct search {
    const struct record *record;
    struct strings directories;
    struct strings *found; /* For each directory: a path, its text, and so on. */
};

/* Adds the path and its clean text, if that differs. A file that cannot be read gets no text. */
static void check_record(const char *path, const char *const marks[2], struct strings *found)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer cleaned = {0};
    AUTO_STRINGS struct strings lines = {0};
    bool differs = file_read(path, MOST_RECORD_BYTES, &text, &(struct error){0}) < 0;
    strings_split(&lines, buffer_text(&text), differs ? 0 : text.length, '\n');
    for (size_t index = 0; index < lines.count; index++) {
        if (strstr(lines.items[index], marks[0]) != NULL ||
            strstr(lines.items[index], marks[1]) != NULL) {
            differs |= package_settings_clean_urls(lines.items[index], &cleaned);
        } else {
            buffer_append_text(&cleaned, lines.items[index]);
        }
        buffer_append_byte(&cleaned, '\n');
    }
    if (differs && file_exists(path)) {
        strings_add(found, path);
        strings_add(found, buffer_text(&cleaned));
    }
}

static int search_directory(void *context, size_t index, struct error *error)
{
    (void)error;
    const struct search *search = context;
    const struct record *record = search->record;
    char *tops[] = {search->directories.items[index], NULL};
    if (!record->is_deep) {
        AUTO_FREE char *path = path_join(tops[0], record->name);
        check_record(path, record->marks, &search->found[index]);
        return 0;
    }
    FTS *walk = memory_required(fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL));
    for (const FTSENT *entry = NULL; (entry = fts_read(walk)) != NULL;) {
        if (fnmatch(record->name, entry->fts_name, FNM_EXTMATCH) == 0) {
            check_record(entry->fts_path, record->marks, &search->found[index]);
        }
    }
    fts_close(walk);
    return 0;
}

void cache_records_mask(const char *cache, const char *real, struct sandbox_plan *plan)
{
    for (size_t row = 0; row < ARRAY_LENGTH(records); row++) {
        if (!text_equal(records[row].cache, path_base(cache))) {
            continue;
        }
        struct search search = {.record = &records[row]};
        path_glob(real, records[row].directories, &search.directories);
        search.found = xcalloc(search.directories.count + 1, sizeof(*search.found));
        parallel_run(search.directories.count, search_directory, &search, &(struct error){0});
        for (size_t index = 0; index < search.directories.count; index++) {
            AUTO_STRINGS struct strings found = search.found[index];
            for (size_t pair = 0; pair < found.count; pair += 2) {
                plan_add(plan, PLAN_MASK, found.items[pair], found.items[pair + 1]);
            }
        }
        free(search.found);
        strings_finish(&search.directories);
    }
}
