#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/ceiling_lint.h"
#include "policyd/ctl/change_review.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/older_devices.h"

/* A group's file says nothing of the org.zon that it will narrow, nor of the prices there. */
static int check_together(const struct draft *draft, struct error *error)
{
    AUTO_TUF_CEILINGS struct tuf_ceilings ceilings = {0};
    bool is_unpriced = false;
    if (draft_apply(draft, &(struct tuf_ceilings){0}, &ceilings, error) < 0 ||
        ceiling_lint_check_budgets(&ceilings, &is_unpriced, error) < 0 ||
        change_review_print_uncapped(&ceilings, error) < 0) {
        return -1;
    }
    return is_unpriced ? error_set(error, CEILING_LINT_UNPRICED) : 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_DRAFT struct draft draft = {0};
    if (draft_read(call->arguments.items[0], cli_value(call, "as"), &draft, error) < 0) {
        return -1;
    }
    const struct tuf_ceilings *ceilings = &draft.ceilings;
    for (size_t index = 0; index < ceilings->count; index++) {
        older_devices_describe(&ceilings->items[index]);
    }
    if (ceiling_lint_check_draft(&draft, true, error) < 0 ||
        (text_equal(ceilings->items[0].name, TUF_ORG_CEILING) &&
         check_together(&draft, error) < 0)) {
        return -1;
    }
    for (size_t index = 0; index < ceilings->count; index++) {
        output_line("%s can be published as %s.", draft.paths.items[index],
                    ceilings->items[index].name);
    }
    return 0;
}

const struct cli_command check_command = {
    .name = "check",
    .arguments = "FILE|DIR",
    .summary = "say what publish would refuse or warn of, with no server",
    .details =
        "Exits 1 if publish would refuse the ceilings, or if no model could run under their\n"
        "budget. Only 'publish --dry-run' compares them with the release and the devices.",
    .options = (const struct cli_option[]){DRAFT_AS_OPTION, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
