#include "policyd/ctl/keys_edit.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/tlog/log_config.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/repository.h"
#include "policyd/ctl/change_review.h"
#include "policyd/ctl/proposal.h"

#include <inttypes.h>
#include <string.h>

/* Enrolment and log keys are named by the release, and the other roles by the root. */
enum { ROLE_ENROLMENT = TUF_ROLE_COUNT, ROLE_LOG, ROLE_COUNT, SHORTEST_ID = 8 };

struct edit {
    struct proposal proposal;
    struct tuf_role_keys roles[ROLE_COUNT];
    bool changed[ROLE_COUNT];
};

typedef int editor(const struct cli_call *call, struct edit *edit, struct error *error);

static const char *role_name(int role)
{
    if (role == ROLE_LOG) {
        return LOG_CONFIG_FIELD;
    }
    return role == ROLE_ENROLMENT ? KEYRING_ENROLMENT : tuf_role_name((enum tuf_role)role);
}

static bool is_servers(int role)
{
    return role == TUF_SNAPSHOT || role == TUF_TIMESTAMP || role == ROLE_LOG;
}

/* Returns the role, and marks it as changed. */
static int take_role(struct edit *edit, const char *name, struct error *error)
{
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (text_equal(name, role_name(role))) {
            edit->changed[role] = true;
            return role;
        }
    }
    return error_set(
        error, "'%s' is no role: use root, targets, snapshot, timestamp, enrolment or log", name);
}

static int take_human_role(const struct cli_call *call, struct edit *edit, struct error *error)
{
    int role = take_role(edit, call->arguments.items[0], error);
    if (is_servers(role)) {
        return error_set(error, "the server holds the one %s key: use 'chockctl keys rotate'",
                         role_name(role));
    }
    return role;
}

static size_t find_key(const struct tuf_role_keys *keys, const struct public_key *key)
{
    size_t index = 0;
    while (index < keys->count && !public_key_equal(&keys->keys[index], key)) {
        index++;
    }
    return index;
}

static int set_threshold(struct tuf_role_keys *keys, const char *text, struct error *error)
{
    uint64_t threshold = (uint64_t)keys->threshold;
    if (text != NULL &&
        (!text_parse_unsigned(text, TUF_MAX_SIGNATURES, &threshold) || threshold == 0)) {
        return error_set(error, "a threshold is from 1 to %d, not '%s'", TUF_MAX_SIGNATURES, text);
    }
    if (threshold > keys->count) {
        return error_set(error, "the role would have %zu keys, and need %" PRIu64, keys->count,
                         threshold);
    }
    keys->threshold = (int64_t)threshold;
    return 0;
}

static int edit_add(const struct cli_call *call, struct edit *edit, struct error *error)
{
    int role = take_human_role(call, edit, error);
    if (role < 0) {
        return -1;
    }
    struct tuf_role_keys *keys = &edit->roles[role];
    for (size_t index = 1; index < call->arguments.count; index++) {
        const char *path = call->arguments.items[index];
        struct public_key key;
        if (keyring_public_key(path, &key, error) < 0) {
            return -1;
        }
        if (find_key(keys, &key) < keys->count) {
            return error_set(error, "the key in %s already holds that role", path);
        }
        if (keys->count == TUF_MAX_SIGNATURES) {
            return error_set(error, "a role has at most %d keys", TUF_MAX_SIGNATURES);
        }
        keys->keys[keys->count++] = key;
    }
    return set_threshold(keys, cli_value(call, "threshold"), error);
}

static int edit_remove(const struct cli_call *call, struct edit *edit, struct error *error)
{
    int role = take_human_role(call, edit, error);
    if (role < 0) {
        return -1;
    }
    const char *wanted = call->arguments.items[1];
    struct tuf_role_keys *keys = &edit->roles[role];
    size_t kept = 0;
    for (size_t index = 0; index < keys->count; index++) {
        char id[SHA256_HEX_SIZE];
        tuf_key_id(&keys->keys[index], id);
        if (!text_starts_with(id, wanted)) {
            keys->keys[kept++] = keys->keys[index];
        }
    }
    if (strlen(wanted) < SHORTEST_ID || kept + 1 != keys->count) {
        return error_set(error, "give %d or more digits of one %s key's id, from 'chockctl keys'",
                         SHORTEST_ID, role_name(role));
    }
    keys->count = kept;
    return set_threshold(keys, cli_value(call, "threshold"), error);
}

static int edit_threshold(const struct cli_call *call, struct edit *edit, struct error *error)
{
    int role = take_human_role(call, edit, error);
    return role < 0 ? -1 : set_threshold(&edit->roles[role], call->arguments.items[1], error);
}

static int rotate_server_key(struct edit *edit, int role, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    AUTO_JSON cJSON *answer = NULL;
    json_set_string(request, "role", role_name(role));
    edit->roles[role] = (struct tuf_role_keys){.count = 1, .threshold = 1};
    if (api_call(&edit->proposal.profile.api, "/v1/keys", request, &answer, error) < 0) {
        return -1;
    }
    return tuf_key_parse(json_get(answer, "key"), &edit->roles[role].keys[0], error);
}

/* Replaces the key that is held here, or a role's only key, which may have been lost. */
static int rotate_own_key(const struct cli_call *call, struct edit *edit, int role,
                          struct error *error)
{
    const char *directory = edit->proposal.profile.directory;
    struct tuf_role_keys *keys = &edit->roles[role];
    AUTO_STRINGS struct strings paths = {0};
    keyring_paths(call, directory, role_name(role), &paths);
    size_t slot = keys->count;
    bool protect = false;
    for (size_t index = 0; slot == keys->count && index < paths.count; index++) {
        struct public_key key;
        if (keyring_public_key(paths.items[index], &key, error) < 0) {
            return -1;
        }
        slot = find_key(keys, &key);
        protect = protect || keyring_is_protected(paths.items[index]);
    }
    if (slot == keys->count && keys->count != 1) {
        return error_set(error,
                         "no %s key is here to replace: use 'chockctl keys add' and 'remove'",
                         role_name(role));
    }
    AUTO_FREE char *next = xasprintf("%s/%s.next.pem", directory, role_name(role));
    if (directory_make(directory, 0700, error) < 0 ||
        (!file_exists(next) && keyring_create(call, next, protect, error) < 0)) {
        return -1;
    }
    return keyring_public_key(next, &keys->keys[slot < keys->count ? slot : 0], error);
}

static int edit_rotate(const struct cli_call *call, struct edit *edit, struct error *error)
{
    for (size_t index = 0; index < call->arguments.count; index++) {
        if (take_role(edit, call->arguments.items[index], error) < 0) {
            return -1;
        }
    }
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (edit->changed[role] &&
            (is_servers(role) ? rotate_server_key(edit, role, error)
                              : rotate_own_key(call, edit, role, error)) < 0) {
            return -1;
        }
    }
    return 0;
}

static int edit_renew(const struct cli_call *call, struct edit *edit, struct error *error)
{
    (void)call;
    return take_role(edit, "root", error);
}

static cJSON *array_at(cJSON *object, const char *key)
{
    cJSON *array = json_get(object, key);
    return cJSON_IsArray(array) ? array : json_set(object, key, json_array());
}

/* The server can leave a document out, but can add none that the retiring key did not sign. */
static int retire(struct proposal *proposal, const struct public_key *key, struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    cJSON *documents = NULL;
    if (api_call(&proposal->profile.api, "/v1/keys", NULL, &answer, error) < 0 ||
        json_need_array(answer, "documents", &documents, error) < 0) {
        return -1;
    }
    json_push(array_at(proposal->enrolment, ENROLMENT_RETIRED_KEYS), tuf_key_json(key));
    cJSON *digests = array_at(proposal->enrolment, ENROLMENT_RETIRED_DOCUMENTS);
    size_t kept = 0;
    JSON_FOR (document, documents) {
        char digest[SHA256_HEX_SIZE];
        if (tuf_document_is_signed_by(document, key, NULL) &&
            tuf_document_digest(document, digest, error) == 0) {
            digest[ENROLMENT_ID_SIZE - 1] = '\0';
            json_push_string(digests, digest);
            kept++;
        }
    }
    output_note("the retired enrolment key still vouches for the %zu invites and moves that the "
                "server lists",
                kept);
    return 0;
}

static int apply_enrolment(struct edit *edit, struct error *error)
{
    const struct tuf_role_keys *keys = &edit->roles[ROLE_ENROLMENT];
    cJSON *fields = edit->proposal.enrolment;
    if (fields == NULL || keys->threshold != 1) {
        return error_set(error,
                         "enrolment keys sign alone, and change only after the first release");
    }
    AUTO_JSON cJSON *old = json_copy(array_at(fields, ENROLMENT_KEYS));
    cJSON *objects = json_set(fields, ENROLMENT_KEYS, json_array());
    for (size_t index = 0; index < keys->count; index++) {
        json_push(objects, tuf_key_json(&keys->keys[index]));
    }
    JSON_FOR (object, old) {
        struct public_key key;
        if (tuf_key_parse(object, &key, error) < 0) {
            return -1;
        }
        if (find_key(keys, &key) == keys->count && retire(&edit->proposal, &key, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int apply_log(struct edit *edit, struct error *error)
{
    if (edit->proposal.enrolment == NULL) {
        return error_set(error, "the log key changes only after the first release");
    }
    log_config_set_key(edit->proposal.enrolment, &edit->roles[ROLE_LOG].keys[0]);
    return 0;
}

/* A change of targets keys always brings a release, and the root rules out all before that one. */
static int apply_root(const struct cli_call *call, struct edit *edit, bool releases,
                      struct error *error)
{
    struct proposal *proposal = &edit->proposal;
    int64_t expires_ms = 0;
    if (profile_expiry(call, PROFILE_ROOT_LIFETIME, &expires_ms, error) < 0 ||
        (releases && proposal_name_log(proposal, error) < 0)) {
        return -1;
    }
    cJSON *body = tuf_build_next_root(tuf_roots_newest(&proposal->profile.roots), expires_ms);
    for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
        if (edit->changed[role]) {
            tuf_root_set_role(body, role, &edit->roles[role]);
        }
    }
    json_set_integer(json_get(body, TUF_EXTENSION), "lowest_release",
                     releases ? proposal_next_number(proposal) : proposal->current.targets.version);
    /* A verifier then needs no word of a removed targets key to know the log's. */
    const cJSON *config = json_get(proposal->enrolment, LOG_CONFIG_FIELD);
    if (config != NULL) {
        json_set(json_get(body, TUF_EXTENSION), LOG_CONFIG_FIELD, json_copy(config));
    }
    return tuf_publish(TUF_ROOT, body, NULL, &proposal->root, error);
}

/*
 * Devices forget their release when a targets key goes, so they would take an old one's ceilings.
 */
static int confirm_latest(const struct cli_call *call, const struct proposal *proposal,
                          struct error *error)
{
    if (proposal->root.text == NULL || cli_value(call, "base") != NULL ||
        !tuf_role_lost_key(tuf_roots_newest(&proposal->profile.roots), &proposal->root,
                           TUF_TARGETS)) {
        return 0;
    }
    AUTO_FREE char *what = xasprintf("every device will take the ceilings of release %" PRId64
                                     ", which must be the latest",
                                     proposal->current.targets.version);
    return change_review_confirm(call, what, error);
}

static int apply(const struct cli_call *call, struct edit *edit, struct error *error)
{
    struct proposal *proposal = &edit->proposal;
    const bool *changed = edit->changed;
    bool releases = proposal->current.targets.version != 0 &&
                    (changed[TUF_TARGETS] || changed[ROLE_ENROLMENT] || changed[ROLE_LOG] ||
                     proposal_server_is_behind(proposal));
    bool roots = changed[TUF_ROOT] || changed[TUF_TARGETS] || changed[TUF_SNAPSHOT] ||
                 changed[TUF_TIMESTAMP];
    int64_t lifetime_ms = 0;
    clock_parse_duration(PROPOSAL_LIFETIME, &lifetime_ms);
    if ((changed[ROLE_ENROLMENT] && apply_enrolment(edit, error) < 0) ||
        (changed[ROLE_LOG] && apply_log(edit, error) < 0) ||
        (roots && apply_root(call, edit, releases, error) < 0) ||
        (releases && (confirm_latest(call, proposal, error) < 0 ||
                      proposal_carry_release(proposal, clock_now_ms() + lifetime_ms, error) < 0))) {
        return -1;
    }
    return proposal_conclude(proposal, error);
}

static int run(const struct cli_call *call, editor *change, struct error *error)
{
    struct edit edit = {0};
    int result = proposal_start(call, &edit.proposal, error);
    if (result == 0) {
        result = proposal_check_base(&edit.proposal, error);
    }
    if (result == 0) {
        for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
            tuf_role_keys(tuf_roots_newest(&edit.proposal.profile.roots), role, &edit.roles[role]);
        }
        enrolment_role_keys(&edit.proposal.current.targets, &edit.roles[ROLE_ENROLMENT]);
        result = change(call, &edit, error) < 0 ? -1 : apply(call, &edit, error);
    }
    proposal_finish(&edit.proposal);
    return result;
}

static int run_add(const struct cli_call *call, struct error *error)
{
    return run(call, edit_add, error);
}

static int run_remove(const struct cli_call *call, struct error *error)
{
    return run(call, edit_remove, error);
}

static int run_threshold(const struct cli_call *call, struct error *error)
{
    return run(call, edit_threshold, error);
}

static int run_rotate(const struct cli_call *call, struct error *error)
{
    return run(call, edit_rotate, error);
}

static int run_renew(const struct cli_call *call, struct error *error)
{
    return run(call, edit_renew, error);
}

/* Commands that take no --threshold start at the second entry. */
static const struct cli_option options[] = {
    {.name = "threshold", .value = "M", .help = "how many of the role's keys must then sign"},
    {.name = "expires",
     .value = "DURATION",
     .help = "the root's lifetime; default " PROFILE_ROOT_LIFETIME},
    {.name = "yes", .help = "confirm the removal of a targets key"},
    PROPOSAL_BASE_OPTION,
    PROPOSAL_OPTIONS,
    {0},
};

const struct cli_command keys_add_command = {
    .name = "add",
    .arguments = "ROLE FILE...",
    .summary = "give a role to the public keys in these files",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 2,
    .max_arguments = CLI_ANY_NUMBER,
    .run = run_add,
};

const struct cli_command keys_remove_command = {
    .name = "remove",
    .arguments = "ROLE ID",
    .summary = "take a role away from a key",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_remove,
};

const struct cli_command keys_threshold_command = {
    .name = "threshold",
    .arguments = "ROLE M",
    .summary = "set how many keys of a role must sign",
    .options = options + 1,
    .shared_options = profile_options,
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_threshold,
};

const struct cli_command keys_rotate_command = {
    .name = "rotate",
    .arguments = "ROLE...",
    .summary = "replace keys: root, targets, snapshot, timestamp, enrolment, log",
    .options = options + 1,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = CLI_ANY_NUMBER,
    .run = run_rotate,
};

const struct cli_command keys_renew_command = {
    .name = "renew",
    .summary = "sign the root again, with a new expiry",
    .options = options + 1,
    .shared_options = profile_options,
    .run = run_renew,
};
