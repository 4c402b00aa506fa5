#include "agentd/host/recorder/commit_signing.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/protocol/commit_terms.h"
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/history/session_id.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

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
        strings_finish(&signing->ids);
        tree_links_finish(&signing->links);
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

static const cJSON *bound(const struct commit_signing *signing, const char *list, int number)
{
    return cJSON_GetArrayItem(json_get(json_get(signing->approval, "binds"), list), number);
}

/* The id of a parent of commit `child`, or NULL. `*parent` becomes NULL if there is none left. */
static const char *find_parent(const struct commit_signing *signing, int child,
                               const cJSON **parent)
{
    bool may_squash = json_get(bound(signing, "commits", child), "author") == NULL;
    while (cJSON_IsNumber(*parent)) {
        int number = (*parent)->valueint;
        if (number < 0 || number >= child) {
            return NULL;
        }
        if ((size_t)number < signing->ids.count && signing->ids.items[number][0] != '\0') {
            return signing->ids.items[number];
        }
        const cJSON *passed = bound(signing, "commits", number);
        const cJSON *parents = json_get(passed, "parents");
        if (!may_squash || json_get(passed, "author") != NULL || cJSON_GetArraySize(parents) > 1) {
            return NULL;
        }
        *parent = cJSON_GetArrayItem(parents, 0);
        child = number;
    }
    return cJSON_GetStringValue(*parent);
}

static bool find_parents(const struct commit_signing *signing, int number, struct strings *ids)
{
    const cJSON *parents = json_get(bound(signing, "commits", number), "parents");
    JSON_FOR (entry, parents) {
        const cJSON *parent = entry;
        const char *id = find_parent(signing, number, &parent);
        if (object_id_is_valid(id)) {
            strings_add(ids, id);
        } else if (parent != NULL) {
            return false;
        }
    }
    return cJSON_IsArray(parents);
}

static int resolve_marks(struct tree_links *links, const cJSON *trees, size_t digits,
                         struct error *error)
{
    strings_finish(&links->trees);
    JSON_FOR (text, trees) {
        AUTO_BUFFER struct buffer tree = {0};
        AUTO_BUFFER struct buffer rewritten = {0};
        if (!cJSON_IsString(text) || !base64_decode(text->valuestring, BASE64_STANDARD, &tree)) {
            return error_set(error, "a tree is not in base64");
        }
        if (tree_links_rewrite(links, &tree, digits, &rewritten, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static const char *remember(struct commit_signing *signing, int number, const char *id)
{
    const char *mark = json_string(bound(signing, "commits", number), "mark");
    if (object_id_is_valid(mark)) {
        strings_set_value(&signing->links.commits, mark, id);
    }
    while (signing->ids.count < (size_t)number) {
        strings_add(&signing->ids, "");
    }
    strings_add(&signing->ids, id);
    return signing->ids.items[number];
}

int commit_signing_next(struct commit_signing *signing, const struct signer *signer,
                        const cJSON *request, struct buffer *object, const char **id,
                        struct error *error)
{
    int64_t wanted = json_integer(request, "number", -1);
    int number = wanted >= (int64_t)signing->ids.count && wanted <= INT_MAX ? (int)wanted : -1;
    const char *tree = cJSON_GetStringValue(bound(signing, "trees", number));
    const char *author = json_string(bound(signing, "commits", number), "author");
    const char *message = json_string(request, "message");
    AUTO_STRINGS struct strings parents = {0};
    if (!object_id_is_valid(tree) || !find_parents(signing, number, &parents) ||
        (author != NULL && !commit_author_is_valid(author))) {
        return error_set(error, "the log shows no approved commit that is still to be signed");
    }
    if (message == NULL || !commit_message_is_clean(message)) {
        return error_set(error, "a commit's message may neither hold our trailers nor hide them");
    }
    if (resolve_marks(&signing->links, json_get(request, "trees"), strlen(tree), error) < 0) {
        return -1;
    }
    AUTO_FREE char *whole = add_trailers(signing, message);
    const struct commit_draft draft = {
        .tree = tree_links_find(&signing->links, tree),
        .parents = &parents,
        .author = author,
        .committer = COMMITS_AGENT,
        .time_ms = clock_now_ms(),
        .message = whole,
    };
    char made[OBJECT_ID_SIZE];
    if (commit_compose(&draft, signer, object, made, error) < 0) {
        return -1;
    }
    *id = remember(signing, number, made);
    return 0;
}

void commit_signing_finish(struct commit_signing *signing)
{
    free(signing->session);
    free(signing->worker);
    json_release(&signing->approval);
    strings_finish(&signing->ids);
    tree_links_finish(&signing->links);
    *signing = (struct commit_signing){0};
}
