#include "agentd/session/apply/journal.h"

#include "agentd/session/apply/index_edit.h"
#include "agentd/session/apply/ref_edit.h"
#include "agentd/session/apply/wording.h"
#include "agentd/session/workspace/project.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define JOURNALS "chock/landings"

enum { JOURNAL_VERSION = 1, JOURNAL_LIMIT = 1 << 30, PATIENCE_MS = 5000, POLL_MS = 20 };

/* A journal's file is named for its phase, because a rename needs no free space. */
enum phase { PHASE_STAGING, PHASE_MOVING, PHASE_LANDED, PHASE_UNDONE };
static const char *const phases[] = {"staging", "moving", "landed", "undone"};

/* A journal's file, under its lock. */
struct place {
    char *stem;
    enum phase phase;
    int lock; /* Borrowed. */
};

static void place_finish(struct place *place)
{
    free(place->stem);
}

static char *place_path(const struct place *place, enum phase phase)
{
    return xasprintf("%s.%s", place->stem, phases[phase]);
}

int journal_name(const char *root, char **stem, struct error *error)
{
    AUTO_REAL_GIT struct real_git real = {0};
    if (project_has_git(root) && real_git_open(&real, root, error) < 0) {
        return -1;
    }
    const char *name = real.common_directory != NULL ? real.common_directory : root;
    const char *inner = strstr(name, "/.git/");
    char key[SHA256_HEX_SIZE];
    sha256_hex(name, inner != NULL ? (size_t)(inner - name) + strlen("/.git") : strlen(name), key);
    AUTO_FREE char *relative = xasprintf(JOURNALS "/%.16s", key);
    return path_xdg(PATH_STATE, relative, stem, error);
}

static int advance(struct place *place, enum phase phase, struct error *error)
{
    AUTO_FREE char *from = place_path(place, place->phase);
    AUTO_FREE char *to = place_path(place, phase);
    AUTO_FREE char *directory = path_parent(to);
    if (rename(from, to) < 0) {
        return error_errno(error, "cannot rename %s", from);
    }
    place->phase = phase;
    return directory_sync(directory, error);
}

int journal_add_worktree(struct journal *journal, const char *directory,
                         struct journal_worktree **worktree, struct error *error)
{
    struct journal_worktree *added = xmalloc(sizeof(*added));
    *ARRAY_PUSH(journal->worktrees, journal->count) = added;
    added->index_edits = json_array();
    added->moves = json_array();
    *worktree = added;
    return real_git_open(&added->real, directory, error);
}

static int save(const struct journal *journal, const struct place *place, struct error *error)
{
    AUTO_JSON cJSON *json = json_object();
    json_set_integer(json, "version", JOURNAL_VERSION);
    json_set_bytes(json, "session", journal->session);
    json_set_bytes(json, "root", journal->root);
    json_set_integer(json, "began", journal->began_ms);
    json_set(json, "swap", swap_to_json(&journal->swap));
    cJSON *worktrees = json_set(json, "worktrees", json_array());
    for (size_t index = 0; index < journal->count; index++) {
        const struct journal_worktree *worktree = journal->worktrees[index];
        cJSON *item = json_push(worktrees, json_object());
        json_set_bytes(item, "root", worktree->real.git.directory);
        json_set(item, "index", json_copy(worktree->index_edits));
        json_set(item, "moves", json_copy(worktree->moves));
        json_set_bool(item, "concludes", worktree->concludes);
    }
    AUTO_FREE char *path = place_path(place, place->phase);
    return json_write_file(path, json, 0600, error);
}

static int load(const char *path, struct journal *journal, struct error *error)
{
    AUTO_JSON cJSON *json = NULL;
    if (json_read_file(path, JOURNAL_LIMIT, &json, error) < 0 ||
        json_need_version(json, JOURNAL_VERSION, error) < 0 ||
        json_need_bytes(json, "session", &journal->session, error) < 0 ||
        json_need_bytes(json, "root", &journal->root, error) < 0 ||
        json_need_integer(json, "began", &journal->began_ms, error) < 0 ||
        swap_from_json(json_get(json, "swap"), &journal->swap, error) < 0) {
        return -1;
    }
    JSON_FOR (item, json_get(json, "worktrees")) {
        AUTO_FREE char *directory = NULL;
        struct journal_worktree *worktree = NULL;
        if (json_need_bytes(item, "root", &directory, error) < 0) {
            return -1;
        }
        if (!project_has_git(directory)) {
            continue;
        }
        if (journal_add_worktree(journal, directory, &worktree, error) < 0) {
            return -1;
        }
        json_release(&worktree->index_edits);
        json_release(&worktree->moves);
        worktree->index_edits = json_copy(json_get(item, "index"));
        worktree->moves = json_copy(json_get(item, "moves"));
        worktree->concludes = json_is_true(item, "concludes");
    }
    return 0;
}

static bool edits_index(const struct journal_worktree *worktree)
{
    return cJSON_GetArraySize(worktree->index_edits) > 0;
}

static int take_steps(const struct journal *journal, int lock, struct error *error)
{
    if (swap_run(&journal->swap, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < journal->count; index++) {
        const struct journal_worktree *worktree = journal->worktrees[index];
        if (edits_index(worktree) &&
            (real_git_await(&worktree->real, "index", error) < 0 ||
             index_edit_apply(&worktree->real.git, worktree->index_edits, error) < 0)) {
            return -1;
        }
    }
    for (size_t index = 0; index < journal->count; index++) {
        const struct journal_worktree *worktree = journal->worktrees[index];
        if (ref_edit_apply(&worktree->real, worktree->moves, lock, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* The developer may have committed what a killed apply left staged, and then it must stay. */
static int is_past_return(const struct journal *journal, struct error *error)
{
    for (size_t index = journal->count; index-- > 0;) {
        const struct journal_worktree *worktree = journal->worktrees[index];
        if (cJSON_GetArraySize(worktree->moves) > 0) {
            return edits_index(worktree) &&
                           index_edit_is_committed(&worktree->real.git, worktree->index_edits)
                       ? 1
                       : ref_edit_began(&worktree->real, worktree->moves, error);
        }
    }
    return 0;
}

/* Takes steps that were cut off to one end or the other. */
static int settle(const struct journal *journal, struct place *place, struct strings *edited,
                  struct error *error)
{
    int forward = is_past_return(journal, error);
    if (forward < 0 || (!forward && swap_undo(&journal->swap, edited, error) < 0)) {
        return -1;
    }
    for (size_t index = 0; index < journal->count; index++) {
        const struct journal_worktree *worktree = journal->worktrees[index];
        if (ref_edit_settle(&worktree->real, worktree->moves, forward, place->lock, error) < 0 ||
            (!forward && edits_index(worktree) &&
             index_edit_undo(&worktree->real.git, worktree->index_edits, error) < 0)) {
            return -1;
        }
    }
    return advance(place, forward ? PHASE_LANDED : PHASE_UNDONE, error);
}

/* With --quit, git forgets the command and keeps its autostash as a stash. */
static int conclude(const struct journal *journal, const struct real_git *real, struct error *error)
{
    int64_t changed_ms = 0;
    const char *command = real_git_operation(real, &changed_ms);
    AUTO_FREE char *branch = real_git_rebased_branch(real);
    if (command == NULL || changed_ms > journal->began_ms) {
        return 0;
    }
    if (branch != NULL &&
        git_run(&real->git, GIT_ARGUMENTS("symbolic-ref", "-m", "chock apply", "HEAD", branch),
                NULL, NULL, error) < 0) {
        return -1;
    }
    if (text_equal(command, "rebase") &&
        git_run(&real->git, GIT_ARGUMENTS("update-ref", "-d", "REBASE_HEAD"), NULL, NULL, error) <
            0) {
        return -1;
    }
    return git_run(&real->git, GIT_ARGUMENTS(command, "--quit"), NULL, NULL, error);
}

static int close_out(const struct journal *journal, const struct place *place, struct error *error)
{
    bool landed = place->phase == PHASE_LANDED;
    for (size_t index = 0; index < journal->count && place->phase != PHASE_STAGING; index++) {
        const struct journal_worktree *worktree = journal->worktrees[index];
        if (landed && worktree->concludes && conclude(journal, &worktree->real, error) < 0) {
            return -1;
        }
        /* This only saves later commands from reading the files. */
        if (edits_index(worktree)) {
            git_run(&worktree->real.git,
                    GIT_ARGUMENTS("update-index", "-q", "--ignore-submodules", "--refresh"), NULL,
                    NULL, &(struct error){0});
        }
    }
    AUTO_FREE char *path = place_path(place, place->phase);
    if (swap_clean(&journal->swap, landed, error) < 0) {
        return -1;
    }
    return unlink(path) < 0 && errno != ENOENT ? error_errno(error, "cannot remove %s", path) : 0;
}

static void note_edited(const struct strings *edited, struct strings *notes)
{
    AUTO_FREE char *names = wording_name_some(edited);
    if (edited->count > 0) {
        strings_addf(notes,
                     "left as they are, since you have changed them: %s. Any earlier version is "
                     "beside each, as NAME.before-chock",
                     names);
    }
}

int journal_run(struct journal *journal, int lock, struct strings *notes, struct error *error)
{
    CLEANUP(place_finish) struct place place = {.phase = PHASE_STAGING, .lock = lock};
    AUTO_STRINGS struct strings edited = {0};
    struct error later = {0};
    journal->began_ms = clock_now_ms();
    if (journal_name(journal->root, &place.stem, error) < 0) {
        return -1;
    }
    /* Staging gives the new files the marks that the second save holds. */
    bool stopped = save(journal, &place, error) < 0 || swap_stage(&journal->swap, error) < 0 ||
                   save(journal, &place, error) < 0 || advance(&place, PHASE_MOVING, error) < 0 ||
                   take_steps(journal, lock, error) < 0 || advance(&place, PHASE_LANDED, error) < 0;
    if (stopped && place.phase == PHASE_MOVING && settle(journal, &place, &edited, &later) < 0 &&
        place.phase == PHASE_MOVING) {
        error_advise(error,
                     "The apply stopped half way: %s. The next chock command in this project will "
                     "finish it or take it back",
                     later.message);
        return error_mark(error, ERROR_HALF_DONE);
    }
    note_edited(&edited, notes);
    if (close_out(journal, &place, &later) < 0) {
        strings_addf(notes, "the next chock command in this project will tidy up: %s",
                     later.message);
    }
    if (place.phase != PHASE_LANDED) {
        return -1;
    }
    error_clear(error);
    return 0;
}

static int recover(struct place *place, struct strings *notes, struct error *error)
{
    AUTO_JOURNAL struct journal journal = {0};
    AUTO_STRINGS struct strings edited = {0};
    AUTO_FREE char *path = place_path(place, place->phase);
    if (!file_exists(path)) {
        return 0;
    }
    if (load(path, &journal, error) < 0 ||
        (place->phase == PHASE_MOVING && settle(&journal, place, &edited, error) < 0) ||
        close_out(&journal, place, error) < 0) {
        note_edited(&edited, notes);
        error_wrap(error, "an apply was cut off, and cannot be settled yet");
        return error_advise(error, "Its journal is %s.*", place->stem);
    }
    if (place->phase == PHASE_LANDED) {
        strings_addf(notes, "the apply of %s was cut off, and is now finished: the work has landed",
                     journal.session);
    } else {
        strings_addf(notes,
                     "the apply of %s was cut off, and is now taken back. The work is kept: chock "
                     "apply %s",
                     journal.session, journal.session);
    }
    note_edited(&edited, notes);
    return 0;
}

int journal_lock(const char *stem, struct strings *notes, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s.lock", stem);
    AUTO_FREE char *directory = path_parent(stem);
    AUTO_CLOSE int lock =
        directory_make(directory, 0700, error) < 0 ? -1 : file_lock(path, false, error);
    for (enum phase phase = PHASE_STAGING; lock >= 0 && phase <= PHASE_UNDONE; phase++) {
        if (recover(&(struct place){(char *)stem, phase, lock}, notes, error) < 0) {
            return -1;
        }
    }
    return fd_steal(&lock);
}

static bool has_journal(const struct strings *names, const char *key)
{
    for (size_t index = 0; index < names->count; index++) {
        const char *dot = strchr(names->items[index], '.');
        if (dot != NULL && TEXT_IN_ARRAY(dot + 1, phases) &&
            text_starts_with(names->items[index], key)) {
            return true;
        }
    }
    return false;
}

void journal_recover(const char *directory, struct strings *notes)
{
    AUTO_FREE char *journals = NULL;
    AUTO_FREE char *root = NULL;
    AUTO_FREE char *stem = NULL;
    AUTO_STRINGS struct strings names = {0};
    struct error error = {0};
    if (path_xdg(PATH_STATE, JOURNALS, &journals, &error) < 0 ||
        directory_list(journals, &names, &error) < 0 || !has_journal(&names, "") ||
        project_find_root(directory, &root, &error) < 0 || journal_name(root, &stem, &error) < 0 ||
        !has_journal(&names, path_base(stem))) {
        return;
    }
    /* A landing that is alive ends soon, and so does a git that outlived one. */
    for (int64_t deadline = clock_monotonic_ms() + PATIENCE_MS; clock_monotonic_ms() < deadline;) {
        AUTO_CLOSE int lock = journal_lock(stem, notes, &error);
        if (lock >= 0) {
            return;
        }
        if (error.number != EWOULDBLOCK) {
            strings_add(notes, error.message);
            return;
        }
        poll(NULL, 0, POLL_MS);
    }
}

void journal_finish(struct journal *journal)
{
    for (size_t index = 0; index < journal->count; index++) {
        real_git_finish(&journal->worktrees[index]->real);
        json_release(&journal->worktrees[index]->index_edits);
        json_release(&journal->worktrees[index]->moves);
        free(journal->worktrees[index]);
    }
    free(journal->worktrees);
    free(journal->session);
    free(journal->root);
    swap_finish(&journal->swap);
    *journal = (struct journal){0};
}
