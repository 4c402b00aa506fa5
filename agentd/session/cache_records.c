#include "agentd/session/cache_records.h"

#include "agentd/workspace/package_settings.h"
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
    const char *mark; /* Only lines that hold this are looked at. */
} records[] = {
    {"repository", "*/*", "@(*.lastUpdated|resolver-status.properties)", true, ""},
    {"registry", "index/*", "config.json", false, ""},
    {"pip", "wheels/*/*/*/*", "origin.json", false, ""},
    {"corepack", "v1/*/*", ".corepack", false, ""},
    {"yarn", "v*/*/node_modules/[!@]*", ".yarn-metadata.json", false, "\"resolved\":"},
    {"yarn", "v*/npm-@*/node_modules/@*/*", ".yarn-metadata.json", false, "\"resolved\":"},
};

struct search {
    const struct record *record;
    struct strings directories;
    struct strings *found; /* For each directory. */
};

static bool holds_credentials(const char *path, const char *mark)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings lines = {0};
    struct error error = {0};
    if (file_read(path, MOST_RECORD_BYTES, &text, &error) < 0) {
        return file_exists(path);
    }
    strings_split(&lines, buffer_text(&text), text.length, '\n');
    for (size_t index = 0; index < lines.count; index++) {
        AUTO_BUFFER struct buffer cleaned = {0};
        if (strstr(lines.items[index], mark) != NULL &&
            package_settings_clean_urls(lines.items[index], &cleaned)) {
            return true;
        }
    }
    return false;
}

static int search_directory(void *context, size_t index, struct error *error)
{
    (void)error;
    const struct search *search = context;
    const struct record *record = search->record;
    char *tops[] = {search->directories.items[index], NULL};
    if (!record->is_deep) {
        AUTO_FREE char *path = path_join(tops[0], record->name);
        if (holds_credentials(path, record->mark)) {
            strings_add(&search->found[index], path);
        }
        return 0;
    }
    FTS *walk = memory_required(fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL));
    for (const FTSENT *entry = NULL; (entry = fts_read(walk)) != NULL;) {
        if (fnmatch(record->name, entry->fts_name, FNM_EXTMATCH) == 0 &&
            holds_credentials(entry->fts_path, record->mark)) {
            strings_add(&search->found[index], entry->fts_path);
        }
    }
    fts_close(walk);
    return 0;
}

void cache_records_find(const char *cache, const char *real, struct strings *paths)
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
            strings_add_vector(paths, strings_vector(&search.found[index]));
            strings_finish(&search.found[index]);
        }
        free(search.found);
        strings_finish(&search.directories);
    }
}
