#include "agentd/session/workspace/late_snapshot.h"

#include "agentd/session/workspace/copy_refresh.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/thread.h"

struct step {
    struct thread thread;
    struct error error;
    int result;
};

struct late_snapshot {
    struct git_copy_request request;
    struct record *record;
    const struct manifest *manifest;
    struct step taking;
    struct step saving;
};

static void start(struct late_snapshot *late, struct step *step, void *(*run)(void *late))
{
    if (thread_start(&step->thread, run, late, &(struct error){0}) < 0) {
        run(late);
    }
}

static void *take(void *context)
{
    struct late_snapshot *late = context;
    late->taking.result =
        git_copy_snapshot(&late->request, &late->record->start, &late->taking.error);
    return NULL;
}

static void *save(void *context)
{
    struct late_snapshot *late = context;
    const struct store *store = late->request.store;
    struct step *step = &late->saving;
    step->result = copy_save_manifest(store, late->manifest, &step->error);
    thread_stop(&late->taking.thread);
    if (step->result == 0 && late->taking.result == 0) {
        step->result = workspace_write_record(store->directory, late->record, &step->error);
    }
    return NULL;
}

struct late_snapshot *late_snapshot_start(const struct git_copy_request *request,
                                          struct record *record)
{
    struct late_snapshot *late = xmalloc(sizeof(*late));
    *late = (struct late_snapshot){.request = *request, .record = record};
    start(late, &late->taking, take);
    return late;
}

void late_snapshot_save(struct late_snapshot *late, const struct manifest *manifest)
{
    late->manifest = manifest;
    start(late, &late->saving, save);
}

int late_snapshot_wait(struct late_snapshot **held, struct error *error)
{
    AUTO_FREE struct late_snapshot *late = STEAL(*held);
    if (late == NULL) {
        return 0;
    }
    thread_stop(&late->saving.thread);
    thread_stop(&late->taking.thread);
    const struct step *last = late->taking.result < 0 ? &late->taking : &late->saving;
    if (last->result < 0) {
        *error = last->error;
        store_remove(late->request.store, &(struct error){0});
    }
    return last->result;
}
