/* `chock sessions prune`: clears kept work. Logs and seals are evidence, and stay. */
#include "agentd/cli/commands.h"

#include "agentd/session/apply/kept_work.h"
#include "agentd/session/workspace/workspace.h"
#include "common/base/clock.h"
#include "common/cli/output.h"

#include <errno.h>
#include <sys/stat.h>

struct pruning {
    int64_t cutoff_ms; /* Only what is older goes. */
    bool dry_run;
    bool json;
    cJSON *removed;
};

/* Without a record that can be read, the directory's own time stands in. */
static int64_t last_used_ms(const struct store *store)
{
    AUTO_RECORD struct record record = {0};
    AUTO_FREE char *path = store_path(store, STORE_RECORD);
    struct stat status;
    if (record_read(path, &record, &(struct error){0}) == 0) {
        return record.created_ms;
    }
    return stat(store->directory, &status) == 0 ? (int64_t)status.st_mtime * 1000 : 0;
}

static int prune_session(const struct pruning *pruning, const char *project, const char *session,
                         struct error *error)
{
    AUTO_STORE struct store store = STORE_INIT;
    if (store_open(project, session, &store, error) < 0) {
        if (error->number == EWOULDBLOCK) {
            output_note("the work of session %s is in use, and stays", session);
        } else if (error->number != ENOENT) {
            return -1;
        }
        error_clear(error);
        return 0;
    }
    if (last_used_ms(&store) > pruning->cutoff_ms) {
        return 0;
    }
    if (!pruning->dry_run && store_remove(&store, error) < 0) {
        return -1;
    }
    json_set_string(json_push(pruning->removed, json_object()), "id", session);
    if (!pruning->json) {
        output_line("%s the work of session %s.", pruning->dry_run ? "Would remove" : "Removed",
                    session);
    }
    return 0;
}

/* With no sessions named it takes them all, and the caches too. */
static int prune_project(const struct pruning *pruning, const char *project,
                         const struct strings *named, struct error *error)
{
    AUTO_STRINGS struct strings all = {0};
    if (named->count == 0 && store_list(project, &all, error) < 0) {
        return -1;
    }
    const struct strings *sessions = named->count > 0 ? named : &all;
    for (size_t index = 0; index < sessions->count; index++) {
        if (prune_session(pruning, project, sessions->items[index], error) < 0) {
            return -1;
        }
    }
    return named->count > 0 || pruning->dry_run
               ? 0
               : store_remove_extras(project, pruning->cutoff_ms, error);
}

static int choose(const struct cli_call *call, struct strings *projects, struct strings *sessions,
                  struct error *error)
{
    if (cli_flag(call, "all-projects")) {
        return call->arguments.count > 0 ? error_set(error, "--all-projects takes no ID")
                                         : store_list_projects(projects, error);
    }
    AUTO_FREE char *root = NULL;
    AUTO_FREE char *project = NULL;
    AUTO_HOST_PLACE struct host_place place = {0};
    if (project_find_root(".", &root, error) < 0 ||
        store_project_directory(root, &project, error) < 0 || host_place_find(&place, error) < 0) {
        return -1;
    }
    strings_add(projects, project);
    for (size_t index = 0; index < call->arguments.count; index++) {
        AUTO_SESSION_RECORD struct session_record session = {0};
        if (kept_find_session(&place, root, call->arguments.items[index], &session, error) < 0) {
            return -1;
        }
        strings_add(sessions, session.id);
    }
    return 0;
}

static int run_prune(const struct cli_call *call, struct error *error)
{
    const char *age = cli_value(call, "older-than");
    int64_t age_ms = 0;
    if (age != NULL && !clock_parse_duration(age, &age_ms)) {
        return error_set(error, "--older-than needs a time such as 12h or 14d, not \"%s\"", age);
    }
    AUTO_JSON cJSON *removed = json_array();
    struct pruning pruning = {
        .cutoff_ms = age != NULL ? clock_now_ms() - age_ms : INT64_MAX,
        .dry_run = cli_flag(call, "dry-run"),
        .json = cli_flag(call, "json"),
        .removed = removed,
    };
    AUTO_STRINGS struct strings projects = {0};
    AUTO_STRINGS struct strings sessions = {0};
    if (choose(call, &projects, &sessions, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < projects.count; index++) {
        if (prune_project(&pruning, projects.items[index], &sessions, error) < 0) {
            return -1;
        }
    }
    if (pruning.json) {
        output_json(removed);
    } else if (cJSON_GetArraySize(removed) == 0) {
        output_note("there is no kept work to remove");
    }
    return 0;
}

const struct cli_command prune_command = {
    .name = "prune",
    .arguments = "[ID...]",
    .summary = "remove kept work",
    .details = "Without an ID, removes all of this project's kept work, undo patches and "
               "caches.\nRunning sessions, logs and seals are never touched.",
    .options =
        (const struct cli_option[]){
            {.name = "older-than", .value = "AGE", .help = "only what is older, such as 14d"},
            {.name = "all-projects", .help = "every project's, even one that has moved or gone"},
            {.name = "dry-run", .help = "list the work, and remove nothing"},
            {.name = "json", .help = "print JSON"},
            {0},
        },
    .max_arguments = CLI_ANY_NUMBER,
    .activity = "going through the kept work",
    .run = run_prune,
};
