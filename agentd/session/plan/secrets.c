#include "agentd/session/plan/secrets.h"

#include "agentd/state/logins.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/policy/action.h"
#include "sandbox/sandbox.h"

#include <stdlib.h>
#include <string.h>

#define STORE "tool_secrets"

struct secrets {
    const struct policy_project *project;
    cJSON *stored; /* This project's, by name. */
    struct strings values;
};

struct change {
    char *project;
    const char *name;
    const char *value;
};

static int apply_change(cJSON *logins, const void *context, struct error *error)
{
    const struct change *change = context;
    cJSON *stored = logins_section(logins_section(logins, STORE), change->project);
    if (change->value != NULL) {
        json_set_string(stored, change->name, change->value);
    } else if (json_get(stored, change->name) == NULL) {
        return error_set(error, "this project has no secret named %s", change->name);
    } else {
        cJSON_DeleteItemFromObjectCaseSensitive(stored, change->name);
    }
    return 0;
}

int secrets_store(const char *root, const char *name, const char *value, struct error *error)
{
    if (value != NULL && strlen(value) < SECRET_MIN_LENGTH) {
        return error_set(error, "a secret needs %d characters or more, or it could not be redacted",
                         SECRET_MIN_LENGTH);
    }
    AUTO_FREE char *project = percent_encode(root, "/");
    return logins_update(apply_change, &(struct change){project, name, value}, error);
}

int secrets_load(const struct policy *policy, const char *root, struct secrets **secrets,
                 struct error *error)
{
    const struct policy_project *project = policy_project(policy);
    AUTO_JSON cJSON *logins = NULL;
    *secrets = NULL;
    if (project->secret_count == 0) {
        return 0;
    }
    if (logins_read(&logins, error) < 0) {
        return -1;
    }
    AUTO_FREE char *key = percent_encode(root, "/");
    struct secrets *loaded = xmalloc(sizeof(*loaded));
    *loaded = (struct secrets){project, json_copy(json_get(json_get(logins, STORE), key)), {0}};
    for (size_t index = 0; index < project->secret_count; index++) {
        const char *value = json_string_or(loaded->stored, project->secrets[index].name, "");
        if (value[0] != '\0') {
            /* A header's value may open with a scheme, and the token is a secret without it too. */
            const char *token = strrchr(value, ' ');
            strings_add_unique(&loaded->values, value);
            if (token != NULL && strlen(token + 1) >= SECRET_MIN_LENGTH) {
                strings_add_unique(&loaded->values, token + 1);
            }
        }
    }
    *secrets = loaded;
    return 0;
}

static void wipe(struct strings *list)
{
    for (size_t index = 0; index < list->count; index++) {
        explicit_bzero(list->items[index], strlen(list->items[index]));
    }
    strings_finish(list);
}

void secrets_destroy(struct secrets *secrets)
{
    if (secrets != NULL) {
        wipe(&secrets->values);
        json_release(&secrets->stored);
        free(secrets);
    }
}

/* One host, and unless the port is named, only on 443: the relay must be able to speak TLS. */
static bool names_host(const char *to, const char *action)
{
    AUTO_FREE char *with_port =
        xasprintf("%.*s.443", (int)(strlen(to) - (text_ends_with(to, ".*") ? 2 : 0)), to);
    return text_equal(to, action) || text_equal(with_port, action);
}

static bool is_for(const struct policy_secret *secret, const struct strings *actions)
{
    for (size_t index = 0; index < actions->count; index++) {
        /* A server is one process, so whatever names one of its tools names all of it. */
        const char *action = actions->items[index];
        AUTO_FREE char *below = xasprintf("%s.", action);
        if (secret->bind == POLICY_BIND_HEADER
                ? names_host(secret->to, action)
                : action_matches(secret->to, action) ||
                      (text_starts_with(action, "mcp.") && text_starts_with(secret->to, below))) {
            return true;
        }
    }
    return false;
}

static void hand_over(const struct policy_secret *secret, const char *value,
                      struct secrets_given *given)
{
    const char *name = secret->as != NULL ? secret->as : secret->name;
    switch (secret->bind) {
    case POLICY_BIND_ENV:
        strings_addf(&given->environment, "%s=%s", name, value);
        break;
    case POLICY_BIND_FILE:
        strings_add(&given->files, value);
        strings_addf(&given->environment, "%s=" SANDBOX_PRIVATE "/%zu", name, given->files.count);
        break;
    case POLICY_BIND_HEADER:
        name = secret->as != NULL ? secret->as : "Authorization";
        bool is_bare_token = strcasecmp(name, "Authorization") == 0 && strchr(value, ' ') == NULL;
        strings_addf(&given->headers, "%s: %s%s", name, is_bare_token ? "Bearer " : "", value);
        break;
    }
}

static int give_one(const struct secrets *secrets, const struct policy_secret *secret,
                    const struct secrets_request *request, struct secrets_given *given,
                    struct error *error)
{
    const char *value = json_string_or(secrets->stored, secret->name, "");
    if (value[0] == '\0') {
        client_link_note(request->clients, NOTE_WARNING,
                         "the secret %s is not stored; run 'chock login --tool-secret %s'",
                         secret->name, secret->name);
        return 0;
    }
    if (secret->bind == POLICY_BIND_HEADER && strpbrk(value, "\r\n") != NULL) {
        return error_set(error, "the secret %s has several lines, so it cannot be a header",
                         secret->name);
    }
    AUTO_FREE char *action = action_join("secret.use", secret->name);
    struct gate_request key = request->key;
    key.action = action;
    const char *subject = key.object != NULL ? key.object : key.subject;
    struct error failure = {0};
    AUTO_PERMIT struct permit *permit = NULL;
    if (gate_pass(request->gate, &key, &permit, &failure) == 0 &&
        permit_require(permit, action, subject, &failure) == 0) {
        hand_over(secret, value, given);
    } else if (gate_refused(&failure)) {
        client_link_note(request->clients, NOTE_WARNING, "going without the secret: %s",
                         failure.message);
    } else {
        *error = failure;
        return -1;
    }
    return 0;
}

int secrets_give(const struct secrets *secrets, const struct secrets_request *request,
                 bool as_headers, struct secrets_given *given, struct error *error)
{
    for (size_t index = 0; secrets != NULL && index < secrets->project->secret_count; index++) {
        const struct policy_secret *secret = &secrets->project->secrets[index];
        if ((secret->bind == POLICY_BIND_HEADER) == as_headers &&
            is_for(secret, request->actions) &&
            give_one(secrets, secret, request, given, error) < 0) {
            return -1;
        }
    }
    return 0;
}

void secrets_given_finish(struct secrets_given *given)
{
    wipe(&given->environment);
    wipe(&given->files);
    wipe(&given->headers);
}

int secrets_count(const struct secrets *secrets, enum policy_secret_bind bind)
{
    int count = 0;
    for (size_t index = 0; secrets != NULL && index < secrets->project->secret_count; index++) {
        count += secrets->project->secrets[index].bind == bind;
    }
    return count;
}

const struct strings *secrets_values(const struct secrets *secrets)
{
    return secrets != NULL && secrets->values.count > 0 ? &secrets->values : NULL;
}
