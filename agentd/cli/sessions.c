/* `chock sessions`: list, show, verify and seal. */
#include "agentd/cli/commands.h"

#include "agentd/cli/card.h"
#include "agentd/cli/disk.h"
#include "agentd/cli/sessions_show.h"
#include "agentd/session/workspace/disk_use.h"
#include "agentd/session/workspace/kept_copies.h"
#include "agentd/session/workspace/project.h"
#include "agentd/state/host_client.h"
#include "common/base/clock.h"
#include "common/cli/output.h"
#include "common/cli/table.h"

#include <string.h>

#define ID_DETAILS "ID is a session id, a unique prefix of one, or \"last\"."

enum { TITLE_LIMIT = 60 };

static const struct cli_option json_options[] = {
    {.name = "json", .help = "print JSON"},
    {0},
};

static int find_project(struct host_place *place, char **root, struct error *error)
{
    return host_place_find(place, error) < 0 ? -1 : project_find_root(".", root, error);
}

static int find_named(const struct cli_call *call, struct host_place *place,
                      struct session_record *record, struct error *error)
{
    AUTO_FREE char *root = NULL;
    if (find_project(place, &root, error) < 0) {
        return -1;
    }
    return host_find_session(place, root, call->arguments.items[0], record, error);
}

/* The copy of a running session is in use, and is neither kept work nor safe to measure. */
static const struct kept_copy *find_kept(const struct kept_copies *copies,
                                         const struct session_record *record)
{
    return record->status != SESSION_RUNNING ? kept_copies_find(copies, record->id) : NULL;
}

static char *describe_kept(const struct kept_copy *copy)
{
    if (copy == NULL) {
        return xstrdup("-");
    }
    if (copy->name != NULL) {
        return xasprintf("%sin %s", copy->unapplied ? "work " : "", copy->name);
    }
    AUTO_FREE char *size = disk_use_text(disk_use_measure(copy->directory));
    return xasprintf("%s, %s", copy->unapplied ? "work" : "output", size);
}

static void print_json(const struct session_records *records, const struct kept_copies *copies)
{
    AUTO_JSON cJSON *array = json_array();
    for (size_t index = 0; index < records->count; index++) {
        const struct kept_copy *copy = find_kept(copies, &records->items[index]);
        cJSON *object = json_push(array, session_record_json(&records->items[index]));
        json_set_bool(object, "unapplied", copy != NULL && copy->unapplied);
        json_set_integer(object, "bytes",
                         copy != NULL ? (int64_t)disk_use_measure(copy->directory) : 0);
        json_set_string(object, "workspace", copy != NULL ? copy->name : NULL);
    }
    output_json(array);
}

static void print_table(const struct session_records *records, const struct kept_copies *copies)
{
    AUTO_TABLE struct table table = {0};
    table_init(&table, (const char *const[]){"ID", "STARTED", "STATUS", "OUTCOME", "KEPT",
                                             "COMMAND", NULL});
    for (size_t index = 0; index < records->count; index++) {
        const struct session_record *record = &records->items[index];
        char started[CLOCK_TEXT_SIZE];
        clock_format(record->started_ms, started);
        AUTO_FREE char *title = session_record_title(record);
        int shown = (int)strnlen(title, TITLE_LIMIT);
        while (shown > 0 && ((unsigned char)title[shown] & 0xC0) == 0x80) {
            shown--;
        }
        table_add(&table, "%s", record->id);
        table_add(&table, "%s", started);
        table_add(&table, "%s", session_status_name(record->status));
        table_add(&table, "%s", record->outcome != NULL ? record->outcome : "-");
        AUTO_FREE char *kept = describe_kept(find_kept(copies, record));
        table_add(&table, "%s", kept);
        table_add(&table, "%.*s%s", shown, title, title[shown] != '\0' ? "..." : "");
    }
    table_print(&table);
}

static int run_list(const struct cli_call *call, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_FREE char *root = NULL;
    AUTO_SESSION_RECORDS struct session_records records = {0};
    AUTO_FREE char *project = NULL;
    AUTO_KEPT_COPIES struct kept_copies copies = {0};
    if (find_project(&place, &root, error) < 0 ||
        store_project_directory(root, &project, error) < 0 ||
        kept_copies_list(project, &copies, error) < 0 ||
        host_list_sessions(&place, root, &records, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "json")) {
        print_json(&records, &copies);
    } else if (records.count > 0) {
        print_table(&records, &copies);
    } else {
        output_note("the project at %s has no sessions. Start one with: chock exec -- CMD", root);
    }
    return 0;
}

static int run_show(const struct cli_call *call, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record record = {0};
    if (find_named(call, &place, &record, error) < 0) {
        return -1;
    }
    return session_show(&place, &record, cli_flag(call, "json"), error);
}

static void print_verdict_json(const struct session_record *record, const struct verdict *verdict,
                               enum key_level level)
{
    AUTO_JSON cJSON *object = json_object();
    json_set_string(object, "id", record->id);
    json_set_string(object, "verdict", verdict_name(verdict->kind));
    json_set(object, "line", NULL);
    if (verdict->line > 0) {
        json_set_integer(object, "line", verdict->line);
    }
    json_set_string(object, "reason",
                    error_is_set(&verdict->reason) ? verdict->reason.message : NULL);
    json_set_string(object, "key_level",
                    verdict->kind == VERDICT_INTACT ? key_level_name(level) : NULL);
    output_json(object);
}

static int run_verify(const struct cli_call *call, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record record = {0};
    struct verdict verdict = {0};
    if (find_named(call, &place, &record, error) < 0 ||
        host_verify_session(&place, &record, &verdict, error) < 0) {
        return -1;
    }
    enum key_level level = LEVEL_SOFTWARE;
    if (verdict.kind == VERDICT_INTACT &&
        card_find_level(&place, &record, &level, &verdict.reason) < 0) {
        verdict.kind = VERDICT_BAD_SIGNATURE;
    }
    if (cli_flag(call, "json")) {
        print_verdict_json(&record, &verdict, level);
    } else if (verdict.kind == VERDICT_INTACT) {
        output_line("Session %s verifies: its chain is intact, under this device's seal%s%s.",
                    record.id, record.recovered ? ", made after a crash" : "",
                    level != LEVEL_SOFTWARE ? ", and a card signed it" : "");
        AUTO_FREE char *inherited = session_record_inherited(&place, &record);
        if (inherited != NULL) {
            output_line("It inherited %s.", inherited);
        }
    }
    if (verdict.kind == VERDICT_INTACT) {
        return 0;
    }
    error_set(error, "session %s does not verify: %s", record.id, verdict.reason.message);
    if (record.status == SESSION_RUNNING) {
        return error_advise(error, "It is still running");
    }
    if (record.status == SESSION_CRASHED && verdict.kind != VERDICT_EDITED) {
        return error_advise(error, "If it crashed, close it with: chock sessions seal %s",
                            record.id);
    }
    return -1;
}

static int run_seal(const struct cli_call *call, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record record = {0};
    if (find_named(call, &place, &record, error) < 0) {
        return -1;
    }
    const char *card = cli_value(call, "key");
    if (record.status != SESSION_SEALED) {
        if (host_seal_session(record.id, error) < 0) {
            return -1;
        }
        output_line("Sealed session %s after its crash.", record.id);
        if (card == NULL) {
            return 0;
        }
    }
    struct verdict verdict = {0};
    if (host_verify_session(&place, &record, &verdict, error) < 0) {
        return -1;
    }
    if (verdict.kind != VERDICT_INTACT) {
        return error_set(error, "session %s already has a seal, and does not verify: %s", record.id,
                         verdict.reason.message);
    }
    if (card != NULL && card_sign_session(&record, card, error) < 0) {
        return -1;
    }
    output_line("Session %s %s.", record.id,
                card != NULL ? "now has the card's signature" : "is already sealed");
    return 0;
}

static const struct cli_command show_command = {
    .name = "show",
    .arguments = "ID",
    .summary = "print a session's events, or with --json its sealed statement",
    .details = ID_DETAILS,
    .options = json_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .activity = "reading the log",
    .run = run_show,
};

static const struct cli_command verify_command = {
    .name = "verify",
    .arguments = "ID",
    .summary = "check a session's log against its seal",
    .details = ID_DETAILS "\nExits 0 only for an intact chain under this device's seal.",
    .options = json_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .activity = "verifying the log",
    .run = run_verify,
};

static const struct cli_command seal_command = {
    .name = "seal",
    .arguments = "ID",
    .summary = "seal the log of a session that crashed, or add a card's signature",
    .options =
        (const struct cli_option[]){
            {.name = "key", .value = "PKCS11-URI", .help = "also sign with this key on a card"},
            {0}},
    .details = ID_DETAILS "\nThe seal says that it was made after a crash. A running session and a "
                          "broken chain are refused.",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_seal,
};

const struct cli_command sessions_command = {
    .name = "sessions",
    .summary = "list, show, verify and export this project's sessions",
    .details = "Without a command, lists the sessions, oldest first. KEPT shows those that "
               "hold\nunapplied work, or only build output.",
    .options = json_options,
    .subcommands =
        (const struct cli_command *const[]){
            &show_command,
            &verify_command,
            &seal_command,
            &export_command,
            &disk_command,
            &prune_command,
            NULL,
        },
    .activity = "reading the sessions",
    .run = run_list,
};
