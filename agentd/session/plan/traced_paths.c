#include "agentd/session/plan/traced_paths.h"

#include "common/base/channel.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/evidence/events.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_PATHS = 1000 };

struct traced_paths {
    char *root;
    pthread_mutex_t lock;
    cJSON *counts; /* By path. */
    size_t path_count;
    int64_t omitted;
};

struct traced_paths *traced_paths_create(const char *root)
{
    struct traced_paths *traced = xmalloc(sizeof(*traced));
    *traced = (struct traced_paths){xstrdup(root), PTHREAD_MUTEX_INITIALIZER, json_object(), 0, 0};
    return traced;
}

void traced_paths_add(void *traced, const char *path)
{
    /* What is absent from these is absent from the host too, or is the sandbox's own. */
    static const char *const inside[] = {"/usr",  "/lib",  "/lib64", "/bin",
                                         "/sbin", "/proc", "/dev",   "/sys"};
    struct traced_paths *paths = traced;
    bool is_outside = !path_is_within(path, paths->root);
    for (size_t index = 0; index < ARRAY_LENGTH(inside); index++) {
        is_outside = is_outside && !path_is_within(path, inside[index]);
    }
    if (!is_outside) {
        return;
    }
    /* As a key it must be valid UTF-8, or two paths could print alike and repeat it. */
    AUTO_FREE char *key = text_safe(path);
    pthread_mutex_lock(&paths->lock);
    int64_t count = json_integer(paths->counts, key, 0);
    if (count == 0 && paths->path_count == MOST_PATHS) {
        paths->omitted++;
    } else {
        paths->path_count += count == 0;
        json_set_integer(paths->counts, key, count + 1);
    }
    pthread_mutex_unlock(&paths->lock);
}

int traced_paths_record(struct traced_paths *traced, struct recorder_link *link,
                        struct error *error)
{
    if (traced == NULL) {
        return 0;
    }
    AUTO_JSON cJSON *event = message_body(EVENT_FILES_TRACED);
    pthread_mutex_lock(&traced->lock);
    json_set(event, "paths", json_copy(traced->counts));
    json_set_integer(event, "omitted", traced->omitted);
    pthread_mutex_unlock(&traced->lock);
    return recorder_link_append(link, event, error);
}

void traced_paths_destroy(struct traced_paths *traced)
{
    if (traced != NULL) {
        json_release(&traced->counts);
        free(traced->root);
        free(traced);
    }
}
