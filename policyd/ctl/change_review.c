#include "policyd/ctl/change_review.h"

#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/policy/diff.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

bool change_review_widens(const cJSON *report)
{
    return cJSON_GetArraySize(json_get(report, "widens")) > 0;
}

bool change_review_narrows(const cJSON *report)
{
    return cJSON_GetArraySize(json_get(report, "narrows")) > 0;
}

static char *describe_example(const cJSON *example)
{
    struct buffer text = {0};
    JSON_FOR (part, example) {
        if (text.length == 0) {
            buffer_printf(&text, ", as for %s", part->valuestring);
        } else if (cJSON_IsString(part) && !(text_equal(part->string, "agent_kind") &&
                                             text_equal(part->valuestring, POLICY_MAIN_AGENT))) {
            buffer_printf(&text, ", %s %s", part->string, part->valuestring);
        } else if (cJSON_IsNumber(part)) {
            buffer_printf(&text, ", %s %d", part->string, part->valueint);
        }
    }
    return buffer_steal(&text);
}

void change_review_print(const cJSON *report, change_review_printer *print)
{
    JSON_FOR (list, report) {
        JSON_FOR (change, list) {
            const char *subject = json_string(change, "subject");
            AUTO_FREE char *example = describe_example(json_get(change, "example"));
            print("%-7s %s .%s%s%s: %s -> %s%s", list->string, json_string(change, "ceiling"),
                  json_string(change, "setting"), subject != NULL ? " " : "",
                  subject != NULL ? subject : "", json_string(change, "before"),
                  json_string(change, "after"), example);
        }
    }
    if (!change_review_widens(report) && !change_review_narrows(report)) {
        print("Nothing widens or narrows.");
    }
}

int change_review_print_uncapped(const struct tuf_ceilings *ceilings, struct error *error)
{
    AUTO_LAYER struct policy_layer *org = NULL;
    AUTO_STRINGS struct strings families = {0};
    if (tuf_ceiling_parse(&ceilings->items[0], &org, error) < 0) {
        return -1;
    }
    policy_uncapped_families(org, &families);
    if (families.count > 0) {
        AUTO_FREE char *names = strings_join(&families, ", ");
        output_note("org.zon leaves these uncapped: %s", names);
    }
    return 0;
}

int change_review_confirm(const struct cli_call *call, const char *what, struct error *error)
{
    if (cli_flag(call, "yes")) {
        return 0;
    }
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        return error_set(error, "%s. Confirm with --yes", what);
    }
    char answer[16] = "";
    fprintf(stderr, "Go ahead, given that %s? [y/N] ", what);
    if (fgets(answer, sizeof(answer), stdin) != NULL &&
        (strcasecmp(text_trim(answer), "y") == 0 || strcasecmp(answer, "yes") == 0)) {
        return 0;
    }
    return error_set(error, "not confirmed, so nothing was signed");
}
