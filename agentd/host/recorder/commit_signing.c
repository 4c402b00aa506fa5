#include "agentd/host/recorder/commit_signing.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/protocol/commit_terms.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/history/session_id.h"

#include <stdlib.h>

void commit_signing_observe(struct commit_signing *signing, const cJSON *event)
{
    const char *type = json_string(event, "type");
    if (text_equal(type, EVENT_SESSION_START)) {
        const cJSON *parent = json_get(event, "parent");
        const char *worker = json_string(parent, "session");
        signing->session = xstrdup(json_string_or(event, "session", ""));
        if (text_equal(json_string(parent, "relation"), "apply") && session_id_is_valid(worker)) {
            signing->worker = xstrdup(worker);
        }
    } else if (text_equal(type, EVENT_APPLY)) {
        json_release(&signing->approval);
    } else if (text_equal(type, EVENT_DECISION) &&
               text_equal(json_string(event, "action"), ACTION_APPLY)) {
        json_release(&signing->approval);
        signing->approval = json_is_true(event, "permitted") ? json_copy(event) : NULL;
        signing->signed_count = 0;
    }
}

static char *add_trailers(const struct commit_signing *signing, const char *message)
{
    struct buffer text = {0};
    AUTO_FREE char *approver =
        text_safe(json_string_or(json_get(signing->approval, "approval"), "user", APPROVER_POLICY));
    buffer_printf(&text, "%s\n\n" TRAILER_SESSION ": %s\n", message,
                  signing->worker != NULL ? signing->worker : signing->session);
    if (signing->worker != NULL) {
        buffer_printf(&text, TRAILER_APPLIED_IN ": %s\n", signing->session);
    }
    buffer_printf(&text, TRAILER_APPROVER ": %s\n", approver);
    return buffer_steal(&text);
}

int commit_signing_next(struct commit_signing *signing, const struct signer *signer,
                        const char *message, bool squash, struct buffer *object,
                        struct error *error)
{
    const cJSON *binds = json_get(signing->approval, "binds");
    const cJSON *trees = json_get(binds, "trees");
    bool is_first = signing->signed_count == 0;
    int number = squash && is_first ? cJSON_GetArraySize(trees) - 1 : signing->signed_count;
    const char *tree = cJSON_GetStringValue(cJSON_GetArrayItem(trees, number));
    const char *parent = is_first ? json_string(binds, "parent") : signing->tip;
    if (!object_id_is_valid(tree) || (parent != NULL && !object_id_is_valid(parent)) ||
        (squash && !is_first)) {
        return error_set(error, "the log shows no approved commit that is still to be signed");
    }
    if (message == NULL || !commit_message_is_clean(message)) {
        return error_set(error, "a commit's message may neither hold our trailers nor hide them");
    }
    AUTO_FREE char *whole = add_trailers(signing, message);
    const struct commit_draft draft = {
        .tree = tree,
        .parent = parent,
        .author = COMMITS_AGENT,
        .committer = COMMITS_AGENT,
        .time_ms = clock_now_ms(),
        .message = whole,
    };
    if (commit_compose(&draft, signer, object, signing->tip, error) < 0) {
        return -1;
    }
    signing->signed_count = number + 1;
    return 0;
}

void commit_signing_finish(struct commit_signing *signing)
{
    free(signing->session);
    free(signing->worker);
    json_release(&signing->approval);
    *signing = (struct commit_signing){0};
}
