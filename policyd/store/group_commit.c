#include "policyd/store/group_commit.h"

#include <pthread.h>
#include <stdlib.h>

enum outcome { OUTCOME_WAITING, OUTCOME_DONE, OUTCOME_RUN_ALONE };

struct member {
    group_work *work;
    void *context;
    struct error *error;
    int result;
    enum outcome outcome;
    struct member *next;
};

struct group_commit {
    struct database *database;
    pthread_mutex_t mutex;
    pthread_cond_t ended;
    struct member *waiting; /* In order of arrival. */
    bool is_led;
};

struct group_commit *group_commit_create(struct database *database)
{
    struct group_commit *group = xmalloc(sizeof(*group));
    group->database = database;
    pthread_mutex_init(&group->mutex, NULL);
    pthread_cond_init(&group->ended, NULL);
    return group;
}

void group_commit_release(struct group_commit **group)
{
    struct group_commit *ending = STEAL(*group);
    if (ending != NULL) {
        pthread_cond_destroy(&ending->ended);
        pthread_mutex_destroy(&ending->mutex);
        free(ending);
    }
}

static int run_together(struct database *database, const struct member *members,
                        struct error *error)
{
    if (database_begin(database, error) < 0) {
        return -1;
    }
    int result = 0;
    for (const struct member *member = members; result == 0 && member != NULL;
         member = member->next) {
        result = member->work(member->context, error);
    }
    return database_end(database, result, error);
}

/*
 * Called with the mutex held, which it lets go of meanwhile. Those who arrive then make up the next
 * group. A database that is away is so for all, and each would wait for it again.
 */
static void lead(struct group_commit *group)
{
    struct member *members = STEAL(group->waiting);
    struct error error = {0};
    group->is_led = true;
    pthread_mutex_unlock(&group->mutex);
    int result = run_together(group->database, members, &error);
    pthread_mutex_lock(&group->mutex);
    bool holds_for_all =
        result == 0 || members->next == NULL || error.kind == ERROR_DATABASE_UNAVAILABLE;
    for (struct member *member = members; member != NULL; member = member->next) {
        member->outcome = holds_for_all ? OUTCOME_DONE : OUTCOME_RUN_ALONE;
        member->result = result;
        if (holds_for_all && result < 0) {
            *member->error = error;
        }
    }
    group->is_led = false;
    pthread_cond_broadcast(&group->ended);
}

int group_commit_run(struct group_commit *group, group_work *work, void *context,
                     struct error *error)
{
    struct member own = {.work = work, .context = context, .error = error};
    pthread_mutex_lock(&group->mutex);
    struct member **end = &group->waiting;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    *end = &own;
    while (own.outcome == OUTCOME_WAITING) {
        if (group->is_led) {
            pthread_cond_wait(&group->ended, &group->mutex);
        } else {
            lead(group);
        }
    }
    pthread_mutex_unlock(&group->mutex);
    own.next = NULL;
    return own.outcome == OUTCOME_DONE ? own.result : run_together(group->database, &own, error);
}
