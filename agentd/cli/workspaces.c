/* `chock workspaces`: lists and removes the project's named workspaces. */
#include "agentd/cli/commands.h"

#include "agentd/session/workspace/disk_use.h"
#include "agentd/session/workspace/kept_copies.h"
#include "agentd/session/workspace/project.h"
#include "agentd/state/workspace_name.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/cli/output.h"
#include "common/cli/table.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

static int find_project(char **project, struct error *error)
{
    AUTO_FREE char *root = NULL;
    return project_find_root(".", &root, error) < 0 ? -1
                                                    : store_project_directory(root, project, error);
}

static void add_entry(const struct kept_copy *copy, cJSON *entries, struct table *table)
{
    uint64_t bytes = disk_use_measure(copy->directory);
    char used[CLOCK_TEXT_SIZE];
    clock_format_precise(copy->used_ms, used);
    cJSON *entry = json_push(entries, json_object());
    json_set_string(entry, "name", copy->name);
    json_set_integer(entry, "bytes", (int64_t)bytes);
    json_set_bool(entry, "unapplied", copy->unapplied);
    json_set_string(entry, "last_used", copy->used_ms != 0 ? used : NULL);
    json_set_string(entry, "session", copy->session[0] != '\0' ? copy->session : NULL);

    AUTO_FREE char *size = disk_use_text(bytes);
    clock_format(copy->used_ms, used);
    table_add(table, "%s", copy->name);
    table_add(table, "%s", size);
    table_add(table, "%s", copy->unapplied ? "yes" : "no");
    table_add(table, "%s", copy->used_ms != 0 ? used : "-");
    table_add(table, "%s", copy->session[0] != '\0' ? copy->session : "-");
}

static int run_list(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *project = NULL;
    AUTO_KEPT_COPIES struct kept_copies copies = {0};
    if (find_project(&project, error) < 0 || kept_copies_list(project, &copies, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *entries = json_array();
    AUTO_TABLE struct table table = {0};
    table_init(&table,
               (const char *const[]){"NAME", "SIZE", "UNAPPLIED", "LAST USED", "SESSION", NULL});
    for (size_t index = 0; index < copies.count; index++) {
        if (copies.items[index].name != NULL) {
            add_entry(&copies.items[index], entries, &table);
        }
    }
    if (cli_flag(call, "json")) {
        output_json(entries);
    } else if (entries->child != NULL) {
        table_print(&table);
    } else {
        output_note("this project has no named workspaces. Start one with: chock exec --workspace "
                    "NAME -- CMD");
    }
    return 0;
}

static int confirm(const char *name, struct error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        return error_set(error,
                         "the workspace %s holds unapplied work. 'chock workspaces' names the "
                         "session to diff and apply. To lose the work, add --yes",
                         name);
    }
    char answer[16] = "";
    activity_hide();
    fprintf(stderr, "The workspace %s holds unapplied work. Remove it for good? [y/N] ", name);
    bool agreed = fgets(answer, sizeof(answer), stdin) != NULL &&
                  (strcasecmp(text_trim(answer), "y") == 0 || strcasecmp(answer, "yes") == 0);
    activity_reveal();
    return agreed ? 0 : error_set(error, "not confirmed, so the workspace %s stays", name);
}

static int run_remove(const struct cli_call *call, struct error *error)
{
    const char *name = call->arguments.items[0];
    AUTO_FREE char *project = NULL;
    AUTO_STORE struct store store = STORE_INIT;
    if (workspace_name_check(name, error) < 0 || find_project(&project, error) < 0) {
        return -1;
    }
    if (store_open_named(project, name, false, &store, error) < 0) {
        if (error->number == ENOENT) {
            return error_set(
                error, "this project has no workspace \"%s\". 'chock workspaces' lists them", name);
        }
        return error->number == EWOULDBLOCK
                   ? error_set(error, "the workspace %s is in use. Try again when that has ended",
                               name)
                   : -1;
    }
    if (kept_copies_hold_work(&store) && !cli_flag(call, "yes") && confirm(name, error) < 0) {
        return -1;
    }
    AUTO_FREE char *size = disk_use_text(disk_use_measure(store.directory));
    if (store_remove(&store, error) < 0) {
        return -1;
    }
    output_line("Removed the workspace %s (%s).", name, size);
    return 0;
}

static const struct cli_command remove_command = {
    .name = "remove",
    .arguments = "NAME",
    .summary = "remove a workspace, with its files, caches and the agent's memory",
    .details = "Asks first if the workspace holds unapplied work.",
    .options =
        (const struct cli_option[]){{.name = "yes", .help = "remove unapplied work without asking"},
                                    {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .activity = "removing the workspace",
    .run = run_remove,
};

const struct cli_command workspaces_command = {
    .name = "workspaces",
    .summary = "list and remove this project's named workspaces",
    .details =
        "Without a command, lists them. SESSION is the id for 'chock diff' and 'chock apply'.",
    .options = (const struct cli_option[]){{.name = "json", .help = "print JSON"}, {0}},
    .subcommands = (const struct cli_command *const[]){&remove_command, NULL},
    .activity = "measuring the workspaces",
    .run = run_list,
};
