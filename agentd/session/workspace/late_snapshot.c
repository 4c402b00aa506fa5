#include "agentd/session/workspace/late_snapshot.h"

#include "agentd/session/workspace/git_copy.h"
#include "agentd/session/workspace/workspace_private.h"
#include "common/base/thread.h"

struct late_snapshot {
    struct project_scan scan;
    struct git_copy_request request;
    struct record *record;
    struct thread thread;
    struct error error;
    int result;
};

static void *take(void *context)
{
    struct late_snapshot *late = context;
    late->result =
        git_copy_snapshot(&late->request, &late->record->start, &late->error) < 0
            ? -1
            : workspace_write_record(late->request.store->directory, late->record, &late->error);
    return NULL;
}

struct late_snapshot *late_snapshot_start(const struct workspace_request *request,
                                          const struct store *store, struct project_scan *scan,
                                          struct record *record)
{
    struct late_snapshot *late = xmalloc(sizeof(*late));
    late->scan = *scan;
    *scan = (struct project_scan){0};
    late->request = (struct git_copy_request){&late->scan,
                                              store,
                                              request->clean,
                                              request->policy_text,
                                              request->policy_length,
                                              &request->settings->deny_write};
    late->record = record;
    if (thread_start(&late->thread, take, late, &(struct error){0}) < 0) {
        take(late);
    }
    return late;
}

int late_snapshot_wait(struct late_snapshot **held, struct error *error)
{
    AUTO_FREE struct late_snapshot *late = STEAL(*held);
    if (late == NULL) {
        return 0;
    }
    thread_stop(&late->thread);
    project_scan_finish(&late->scan);
    if (late->result < 0) {
        *error = late->error;
        store_remove(late->request.store, &(struct error){0});
    }
    return late->result;
}
