#include "policyd/releases/repository_cache.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/tuf/repository.h"
#include "policyd/http/dispatcher.h"
#include "policyd/releases/server_keys.h"
#include "policyd/store/releases.h"
#include "policyd/store/settings.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESTAMP_AFTER_MS = 24 * 60 * 60 * 1000,
    STAMP_LIFETIME_MS = 7 * RESTAMP_AFTER_MS,
};

struct file {
    char *path;
    char *content;
    char *member; /* The two of them as a member of a JSON object. */
    char sha256[SHA256_HEX_SIZE];
    int64_t root; /* The version, for a root. */
    char *group;  /* For a group's ceiling. */
    bool is_timestamp;
};

struct edition {
    struct file *files;
    size_t count;
    int64_t release;
    struct strings groups;        /* Those that have a ceiling. */
    char sha256[SHA256_HEX_SIZE]; /* Of all the files together. */
};

struct repository_cache {
    pthread_mutex_t mutex;
    struct edition edition;
    _Atomic int64_t stamped_ms; /* By repository_cache_keep_fresh; 0 makes it stamp again. */
};

static void edition_finish(struct edition *edition)
{
    for (size_t index = 0; index < edition->count; index++) {
        free(edition->files[index].path);
        free(edition->files[index].content);
        free(edition->files[index].member);
        free(edition->files[index].group);
    }
    free(edition->files);
    strings_finish(&edition->groups);
}

struct repository_cache *repository_cache_create(void)
{
    struct repository_cache *cache = xmalloc(sizeof(*cache));
    pthread_mutex_init(&cache->mutex, NULL);
    return cache;
}

void repository_cache_release(struct repository_cache **cache)
{
    if (*cache != NULL) {
        edition_finish(&(*cache)->edition);
        pthread_mutex_destroy(&(*cache)->mutex);
        free(STEAL(*cache));
    }
}

/* Leaves `metadata` empty if the server has never signed for this role. */
static int load_stamp(struct database *database, enum tuf_role role, struct tuf_metadata *metadata,
                      struct error *error)
{
    AUTO_FREE char *text = NULL;
    if (store_get_setting(database, tuf_role_name(role), &text, error) < 0) {
        return -1;
    }
    return text != NULL ? tuf_metadata_parse(role, text, metadata, error) : 0;
}

/* Versions follow the clock, so that those of a server restored from a backup still go forward. */
static int stamp_one(struct server *server, enum tuf_role role, const struct tuf_metadata *subject,
                     struct tuf_metadata *stamp, struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata previous = {0};
    AUTO_SIGNER struct signer *signer = NULL;
    struct database *database = server->database;
    if (server_keys_current(server, role, &signer, error) < 0 ||
        load_stamp(database, role, &previous, error) < 0) {
        return -1;
    }
    int64_t now_ms = clock_now_ms();
    int64_t version = now_ms > previous.version ? now_ms : previous.version + 1;
    cJSON *body = tuf_build_stamp(subject, version, now_ms + STAMP_LIFETIME_MS);
    if (tuf_publish(role, body, signer, stamp, error) < 0) {
        return -1;
    }
    return store_set_setting(database, tuf_role_name(role), stamp->text, error);
}

static bool is_fresh(const struct repository_cache *cache, int64_t now_ms)
{
    return llabs(now_ms - cache->stamped_ms) < RESTAMP_AFTER_MS;
}

int repository_cache_stamp(struct server *server, struct error *error)
{
    /* If the clock has jumped, and jumps back, this stamp must not be taken for a fresh one. */
    if (!is_fresh(server->cache, clock_now_ms())) {
        server->cache->stamped_ms = 0;
    }
    struct database *database = server->database;
    AUTO_JSON cJSON *release = NULL;
    if (store_latest_release(database, &release, error) < 0) {
        return -1;
    }
    if (release == NULL) {
        return 0;
    }
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    AUTO_TUF_METADATA struct tuf_metadata snapshot = {0};
    AUTO_TUF_METADATA struct tuf_metadata timestamp = {0};
    const char *text = json_string_or(release, "content", "");
    if (tuf_metadata_parse(TUF_TARGETS, text, &targets, error) < 0 ||
        stamp_one(server, TUF_SNAPSHOT, &targets, &snapshot, error) < 0) {
        return -1;
    }
    return stamp_one(server, TUF_TIMESTAMP, &snapshot, &timestamp, error);
}

/* Takes `path`. */
static struct file *add_file(struct edition *edition, char *path, const char *content)
{
    struct file *file = ARRAY_PUSH(edition->files, edition->count);
    file->path = path;
    file->content = xstrdup(content);
    AUTO_JSON cJSON *alone = json_object();
    json_set_string(alone, path, content);
    AUTO_FREE char *braced = json_print(alone);
    file->member = xstrndup(braced + 1, strlen(braced) - 2);
    sha256_hex(content, strlen(content), file->sha256);
    AUTO_FREE char *chained = xasprintf("%s%s", edition->sha256, file->sha256);
    sha256_hex(chained, strlen(chained), edition->sha256);
    return file;
}

static int load_release(struct database *database, const cJSON *release, struct edition *edition,
                        struct error *error)
{
    AUTO_JSON cJSON *ceilings = NULL;
    AUTO_TUF_METADATA struct tuf_metadata snapshot = {0};
    AUTO_TUF_METADATA struct tuf_metadata timestamp = {0};
    edition->release = json_integer(release, "number", 0);
    if (store_list_ceilings(database, edition->release, &ceilings, error) < 0 ||
        load_stamp(database, TUF_SNAPSHOT, &snapshot, error) < 0 ||
        load_stamp(database, TUF_TIMESTAMP, &timestamp, error) < 0) {
        return -1;
    }
    if (snapshot.text == NULL || timestamp.text == NULL) {
        return error_set(error, "the store has a release without a snapshot and a timestamp");
    }
    add_file(edition, tuf_metadata_path(TUF_TIMESTAMP, 0), timestamp.text)->is_timestamp = true;
    add_file(edition, tuf_metadata_path(TUF_SNAPSHOT, snapshot.version), snapshot.text);
    add_file(edition, tuf_metadata_path(TUF_TARGETS, edition->release),
             json_string_or(release, "content", ""));
    JSON_FOR (ceiling, ceilings) {
        const char *name = json_string_or(ceiling, "name", "");
        char *path = tuf_ceiling_path(name, json_string_or(ceiling, "sha256", ""));
        struct file *file = add_file(edition, path, json_string_or(ceiling, "content", ""));
        file->group = tuf_ceiling_group(name);
        if (file->group != NULL) {
            strings_add(&edition->groups, file->group);
        }
    }
    return 0;
}

/* In a transaction, which also keeps two reloads from finishing in the wrong order. */
static int replace_edition(struct server *server, struct error *error)
{
    AUTO_JSON cJSON *roots = NULL;
    AUTO_JSON cJSON *release = NULL;
    CLEANUP(edition_finish) struct edition edition = {0};
    if (store_list_roots(server->database, &roots, error) < 0 ||
        store_latest_release(server->database, &release, error) < 0 ||
        (release != NULL && load_release(server->database, release, &edition, error) < 0)) {
        return -1;
    }
    JSON_FOR (root, roots) {
        int64_t version = json_integer(root, "version", 0);
        char *path = tuf_metadata_path(TUF_ROOT, version);
        add_file(&edition, path, json_string_or(root, "content", ""))->root = version;
    }
    struct repository_cache *cache = server->cache;
    pthread_mutex_lock(&cache->mutex);
    struct edition old = cache->edition;
    cache->edition = edition;
    edition = old;
    pthread_mutex_unlock(&cache->mutex);
    return 0;
}

int repository_cache_reload(struct server *server, struct error *error)
{
    if (database_begin(server->database, error) < 0 ||
        database_end(server->database, replace_edition(server, error), error) < 0) {
        return -1;
    }
    dispatcher_wake_all(server->dispatcher);
    return 0;
}

int repository_cache_keep_fresh(struct server *server, struct error *error)
{
    int64_t now_ms = clock_now_ms();
    if (is_fresh(server->cache, now_ms)) {
        return 0;
    }
    if (database_begin(server->database, error) < 0 ||
        database_end(server->database, repository_cache_stamp(server, error), error) < 0 ||
        repository_cache_reload(server, error) < 0) {
        return error_wrap(error, "cannot renew the timestamp");
    }
    server->cache->stamped_ms = now_ms;
    return 0;
}

static void make_cursor(const struct edition *edition, const struct strings *groups,
                        char cursor[SHA256_HEX_SIZE])
{
    AUTO_FREE char *names = groups != NULL ? strings_join(groups, ",") : xstrdup("*");
    AUTO_FREE char *text = xasprintf("%s %s", edition->sha256, names);
    sha256_hex(text, strlen(text), cursor);
}

void repository_cache_cursor(struct repository_cache *cache, const struct strings *groups,
                             char cursor[SHA256_HEX_SIZE])
{
    pthread_mutex_lock(&cache->mutex);
    make_cursor(&cache->edition, groups, cursor);
    pthread_mutex_unlock(&cache->mutex);
}

static bool is_needed(const struct edition *edition, const struct file *file,
                      const struct repository_cache_filter *filter)
{
    if (file->root != 0) {
        return file->root > filter->root;
    }
    if (file->group != NULL && filter->groups != NULL &&
        !strings_contain(filter->groups, file->group) &&
        !(text_equal(file->group, TUF_DEFAULT_GROUP) &&
          tuf_falls_to_default(filter->groups, &edition->groups))) {
        return false;
    }
    return file->is_timestamp || !text_equal(json_string(filter->have, file->path), file->sha256);
}

void repository_cache_offer(struct repository_cache *cache,
                            const struct repository_cache_filter *filter, cJSON *answer)
{
    char cursor[SHA256_HEX_SIZE];
    pthread_mutex_lock(&cache->mutex);
    const struct edition *edition = &cache->edition;
    make_cursor(edition, filter->groups, cursor);
    json_set_integer(answer, "release", edition->release);
    json_set_string(answer, "cursor", cursor);
    cJSON *files = json_set(answer, "files", json_object());
    for (size_t index = 0; index < edition->count; index++) {
        if (is_needed(edition, &edition->files[index], filter)) {
            json_set_string(files, edition->files[index].path, edition->files[index].content);
        }
    }
    pthread_mutex_unlock(&cache->mutex);
}

void repository_cache_write_offer(struct repository_cache *cache,
                                  const struct repository_cache_filter *filter, struct buffer *out)
{
    char cursor[SHA256_HEX_SIZE];
    const char *separator = "";
    pthread_mutex_lock(&cache->mutex);
    const struct edition *edition = &cache->edition;
    make_cursor(edition, filter->groups, cursor);
    AUTO_JSON cJSON *names = json_object();
    json_set_strings(names, "groups", filter->groups);
    if (filter->must_be_told_default && tuf_falls_to_default(filter->groups, &edition->groups)) {
        json_push_string(names->child, TUF_DEFAULT_GROUP);
    }
    buffer_append_text(out, "\"groups\":");
    json_write(out, names->child);
    buffer_printf(out, ",\"release\":%" PRId64 ",\"cursor\":\"%s\",\"files\":{", edition->release,
                  cursor);
    for (size_t index = 0; index < edition->count; index++) {
        if (is_needed(edition, &edition->files[index], filter)) {
            buffer_append_text(out, separator);
            buffer_append_text(out, edition->files[index].member);
            separator = ",";
        }
    }
    pthread_mutex_unlock(&cache->mutex);
    buffer_append_byte(out, '}');
}
