#include "agentd/session/gate/grants.h"

#include "common/base/strings.h"
#include "common/base/text.h"
#include "common/policy/catalogue.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct grants {
    pthread_mutex_t changing; /* Over the watchers and their calls. Taken first. */
    struct grants_watcher *watchers;
    pthread_mutex_t lock; /* Either one is enough to read `actions`. */
    struct strings actions;
};

struct grants *grants_create(void)
{
    struct grants *grants = xmalloc(sizeof(*grants));
    *grants =
        (struct grants){.changing = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    return grants;
}

void grants_destroy(struct grants *grants)
{
    strings_finish(&grants->actions);
    free(grants);
}

bool grants_apply_to(const char *action)
{
    static const char *const families[] = {"call.", "exec.", "git.", "net.", "secret."};
    bool applies = catalogue_fits(action, "mcp.SERVER.tool.NAME");
    for (size_t index = 0; index < ARRAY_LENGTH(families); index++) {
        applies |= text_starts_with(action, families[index]);
    }
    return applies && catalogue_has_action(action);
}

char *grants_suggest(const char *session, const char *action)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+%";
    return grants_apply_to(action) && action[strspn(action, plain)] == '\0'
               ? xasprintf("chock allow %s %s", session, action)
               : NULL;
}

bool grants_have(struct grants *grants, const char *action)
{
    pthread_mutex_lock(&grants->lock);
    bool found = strings_contain(&grants->actions, action);
    pthread_mutex_unlock(&grants->lock);
    return found;
}

int grants_add(struct grants *grants, const char *action, struct error *error)
{
    pthread_mutex_lock(&grants->changing);
    pthread_mutex_lock(&grants->lock);
    size_t count = grants->actions.count;
    strings_add_unique(&grants->actions, action);
    pthread_mutex_unlock(&grants->lock);
    int result = 0;
    for (struct grants_watcher *watcher = grants->watchers; watcher != NULL && result == 0;
         watcher = watcher->next) {
        result = watcher->enable(watcher->context, action, error);
    }
    pthread_mutex_lock(&grants->lock);
    if (result < 0 && grants->actions.count > count) {
        free(STEAL(grants->actions.items[count]));
        grants->actions.count = count;
    }
    pthread_mutex_unlock(&grants->lock);
    pthread_mutex_unlock(&grants->changing);
    return result;
}

int grants_watch(struct grants *grants, struct grants_watcher *watcher, struct error *error)
{
    int result = 0;
    pthread_mutex_lock(&grants->changing);
    watcher->next = grants->watchers;
    grants->watchers = watcher;
    for (size_t index = 0; index < grants->actions.count; index++) {
        if (watcher->enable(watcher->context, grants->actions.items[index], error) < 0) {
            result = -1;
        }
    }
    pthread_mutex_unlock(&grants->changing);
    return result;
}

void grants_unwatch(struct grants *grants, struct grants_watcher *watcher)
{
    pthread_mutex_lock(&grants->changing);
    struct grants_watcher **place = &grants->watchers;
    while (*place != NULL && *place != watcher) {
        place = &(*place)->next;
    }
    *place = *place != NULL ? watcher->next : NULL;
    pthread_mutex_unlock(&grants->changing);
}
