#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "common/cli/output.h"
#include "common/history/session_id.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/log_tracker.h"
#include "policyd/ctl/profile.h"

#include <string.h>

/* A good bundle of some other session would pass `verify`, so the server's choice is checked. */
static int check_subject(const cJSON *bundle, const char *subject, const char *digest,
                         struct error *error)
{
    cJSON *envelope = NULL;
    if (json_need_object(bundle, "envelope", &envelope, error) < 0) {
        return -1;
    }
    AUTO_FREE char *text = json_print(envelope);
    AUTO_SEAL struct seal seal = {0};
    if (seal_peek(text, strlen(text), &seal, error) < 0) {
        return -1;
    }
    bool matches = text_equal(seal.session, subject);
    for (size_t index = 0; index < seal.commits.count; index++) {
        matches = matches || text_starts_with(seal.commits.items[index], subject);
    }
    if (!matches || (digest != NULL && !text_equal(digest, seal.digest))) {
        return error_set(error, "the server sent another seal than the one asked for");
    }
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    const char *subject = call->arguments.items[0];
    const char *digest = cli_value(call, "seal");
    if (!bundle_is_commit(subject) && !session_id_is_valid(subject)) {
        return error_set(error, "'%s' is neither a session's id nor 7 or more digits of a commit's",
                         subject);
    }
    if (digest != NULL && !hex_is_valid(digest, SHA256_HEX_SIZE - 1)) {
        return error_set(error, "--seal takes the 64 digits that 'chockctl sessions --json' shows");
    }
    AUTO_FREE char *target =
        xasprintf("/v1/attestation?%s=%s%s%s", bundle_is_commit(subject) ? "commit" : "session",
                  subject, digest != NULL ? "&seal=" : "", digest != NULL ? digest : "");
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JSON cJSON *answer = NULL;
    if (profile_open(call, &profile, error) < 0 ||
        api_call(&profile.api, target, NULL, &answer, error) < 0 ||
        check_subject(json_get(answer, "bundle"), subject, digest, error) < 0 ||
        log_tracker_check_one_bundle(&profile, json_get(answer, "bundle"), error) < 0) {
        return -1;
    }
    const cJSON *others = json_get(answer, "others");
    JSON_FOR (other, others) {
        output_warning("a later seal, from device %s, also claims %s: see it with --seal %s",
                       json_string_or(other, "device", "?"), subject,
                       json_string_or(other, "seal", "?"));
    }
    output_json(json_get(answer, "bundle"));
    return 0;
}

const struct cli_command attestation_command = {
    .name = "attestation",
    .arguments = "SESSION|COMMIT",
    .summary = "print the bundle that proves what a session did",
    .details = "Check the bundle with 'chockctl verify'.",
    .options =
        (const struct cli_option[]){
            {.name = "seal", .value = "SHA256", .help = "which seal, if several claim the subject"},
            {0},
        },
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
