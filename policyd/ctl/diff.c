#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/ceiling_lint.h"
#include "policyd/ctl/change_review.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

#include <stdlib.h>
#include <sys/stat.h>

/* `name` is for one file, and may be NULL. */
static int read_side(const struct cli_call *call, const char *side, const char *name,
                     struct draft *draft, struct error *error)
{
    uint64_t number = 0;
    struct stat status;
    if (file_exists(side) || !text_parse_unsigned(side, INT64_MAX, &number)) {
        bool is_directory = stat(side, &status) == 0 && S_ISDIR(status.st_mode);
        return draft_read(side, is_directory ? NULL : name, draft, error);
    }
    AUTO_PROFILE struct profile profile = {0};
    draft->is_whole = true;
    return profile_open(call, &profile, error) < 0
               ? -1
               : profile_fetch_ceilings(&profile, side, &draft->ceilings, error);
}

static bool is_one_group(const struct draft *draft)
{
    return !text_equal(draft->ceilings.items[0].name, TUF_ORG_CEILING);
}

static void rename_after(struct draft *draft, const struct draft *group)
{
    if (!draft->is_whole && is_one_group(group) && (draft->is_guessed || is_one_group(draft))) {
        text_replace(&draft->ceilings.items[0].name, group->ceilings.items[0].name);
        draft->is_guessed = false;
    }
}

/*
 * Two files are versions of one ceiling, unless their names say otherwise. A group's file is judged
 * among the ceilings of the other side, or else under an empty org.zon.
 */
static int compare(struct draft *old, struct draft *new, cJSON **report, struct error *error)
{
    AUTO_TUF_CEILINGS struct tuf_ceilings empty = {0};
    AUTO_TUF_CEILINGS struct tuf_ceilings before = {0};
    AUTO_TUF_CEILINGS struct tuf_ceilings after = {0};
    rename_after(old, new);
    rename_after(new, old);
    tuf_ceilings_add(&empty, TUF_ORG_CEILING, ".{}");
    const struct tuf_ceilings *base = is_one_group(old) && new->is_whole ? &new->ceilings : &empty;
    if (draft_apply(old, base, &before, error) < 0 ||
        draft_apply(new, &before, &after, error) < 0) {
        return -1;
    }
    return tuf_ceilings_compare(&before, &after, report, error);
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_DRAFT struct draft old = {0};
    AUTO_DRAFT struct draft new = {0};
    AUTO_JSON cJSON *report = NULL;
    const char *name = cli_value(call, "as");
    if (read_side(call, call->arguments.items[0], name, &old, error) < 0 ||
        read_side(call, call->arguments.items[1], name, &new, error) < 0 ||
        (new.paths.count > 0 && ceiling_lint_check_draft(&new, false, error) < 0) ||
        compare(&old, &new, &report, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "json")) {
        output_json(report);
    } else {
        change_review_print(report, output_line);
    }
    return 0;
}

const struct cli_command diff_command = {
    .name = "diff",
    .arguments = "OLD NEW",
    .summary = "say what a change of ceilings widens and narrows",
    .details = "Each is a file, a directory or a release's number. Only a number needs a server.",
    .options =
        (const struct cli_option[]){
            DRAFT_AS_OPTION,
            {.name = "json", .help = "print {\"widens\", \"narrows\"}"},
            {0},
        },
    .shared_options = profile_options,
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run,
};
