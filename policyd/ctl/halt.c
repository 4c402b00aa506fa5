#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/zon/write.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/proposal.h"

#include <errno.h>
#include <inttypes.h>

enum { ATTEMPTS = 5 };

static void append_sinks(struct buffer *text, const struct policy_settings *settings)
{
    buffer_append_text(text, "    .sinks = .{\n");
    for (size_t index = 0; index < settings->sink_count; index++) {
        const struct policy_sink *sink = &settings->sinks[index];
        buffer_printf(text, "        .{ .kind = .%s, .path = ", policy_sink_names[sink->kind]);
        zon_append_string(text, sink->path);
        buffer_append_text(text, " },\n");
    }
    buffer_append_text(text, "    },\n");
}

/* A halt must not change where the evidence of the sessions that it ends goes. */
static char *halting_text(const struct tuf_ceilings *current)
{
    AUTO_LAYER struct policy_layer *org = NULL;
    struct error unreadable = {0};
    enum policy_ship ship = POLICY_SHIP_HEADS;
    if (current->count > 0 && tuf_ceiling_parse(&current->items[0], &org, &unreadable) == 0) {
        ship = org->settings.ship;
    }
    struct buffer text = {0};
    buffer_printf(&text,
                  ".{\n"
                  "    .rules = .{.{ .decision = .deny, .reason = \"The organisation has halted "
                  "every agent.\" }},\n"
                  "    .ship = .%s,\n",
                  policy_ship_names[ship]);
    if (org != NULL && org->settings.sink_count > 0) {
        append_sinks(&text, &org->settings);
    }
    buffer_append_text(&text, "}\n");
    return buffer_steal(&text);
}

static int halt(const struct cli_call *call, struct error *error)
{
    AUTO_PROPOSAL struct proposal proposal = {0};
    int64_t expires_ms = 0;
    if (profile_expiry(call, PROPOSAL_LIFETIME, &expires_ms, error) < 0 ||
        proposal_start(call, &proposal, error) < 0) {
        return -1;
    }
    const struct tuf_ceilings *current = &proposal.current.ceilings;
    AUTO_FREE char *text = halting_text(current);
    if (current->count > 0 && text_equal(current->items[0].text, text) &&
        !proposal_server_is_behind(&proposal)) {
        output_line("Release %" PRId64 " already halts every agent.", proposal.base);
        return 0;
    }
    AUTO_TUF_CEILINGS struct tuf_ceilings draft = {0};
    tuf_ceilings_add(&draft, TUF_ORG_CEILING, text);
    tuf_ceilings_copy(&draft, current, 1);
    if (proposal_set_release(&proposal, &draft, expires_ms, error) < 0 ||
        proposal_conclude(&proposal, error) < 0) {
        return -1;
    }
    if (current->count > 0) {
        output_note("to lift the halt, run 'chockctl rollback %" PRId64 "'",
                    proposal.current.targets.version);
    }
    return 0;
}

/* Unlike any other release, a halt is right whatever was published a moment before it. */
static int run(const struct cli_call *call, struct error *error)
{
    int result = halt(call, error);
    for (int attempt = 1; attempt < ATTEMPTS && result < 0 && error->number == EEXIST; attempt++) {
        error_clear(error);
        result = halt(call, error);
    }
    return result;
}

static const struct cli_option options[] = {
    {.name = "yes", .help = "accepted for scripts; a halt never asks"},
    PROPOSAL_EXPIRES_OPTION,
    PROPOSAL_OPTIONS,
    {0},
};

const struct cli_command halt_command = {
    .name = "halt",
    .summary = "publish a ceiling that stops every agent",
    .details = "The way back is 'chockctl rollback'.",
    .options = options,
    .shared_options = profile_options,
    .run = run,
};
