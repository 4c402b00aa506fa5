#include "agentd/session/apply/ref_edit.h"

#include "agentd/session/workspace/repository.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ref_move {
    char *name;
    const char *before;
    const char *after;
    char present[GIT_ID_SIZE];
    bool symbolic;
};

struct moves {
    struct ref_move *items;
    size_t count;
    struct strings listing; /* "NAME ID TARGET" for each ref of the repository. Sorted. */
};

static void moves_finish(struct moves *moves)
{
    for (size_t index = 0; index < moves->count; index++) {
        free(moves->items[index].name);
    }
    free(moves->items);
    strings_finish(&moves->listing);
}

/* The first line of the listing that starts with `name` and then `mark`, or NULL. */
static const char *find_line(const struct moves *moves, const char *name, char mark)
{
    AUTO_FREE char *start = xasprintf("%s%c", name, mark);
    size_t low = 0;
    for (size_t high = moves->listing.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(moves->listing.items[middle], start) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < moves->listing.count && text_starts_with(moves->listing.items[low], start)
               ? moves->listing.items[low]
               : NULL;
}

static int read_present(const struct real_git *real, const struct moves *moves,
                        struct ref_move *move, struct error *error)
{
    if (text_equal(move->name, "HEAD")) {
        AUTO_FREE char *branch = NULL;
        int result = repository_read_head(&real->git, move->present, &branch, error);
        move->symbolic = branch != NULL;
        return result;
    }
    const char *line = find_line(moves, move->name, ' ');
    if (line != NULL) {
        const char *id = line + strlen(move->name) + 1;
        AUTO_FREE char *word = xstrndup(id, strcspn(id, " "));
        text_copy(move->present, sizeof(move->present), word);
        move->symbolic = !text_ends_with(line, " ");
    }
    return 0;
}

static int parse_moves(const cJSON *json, struct moves *moves, struct error *error)
{
    JSON_FOR (item, json) {
        struct ref_move *move = ARRAY_PUSH(moves->items, moves->count);
        move->before = json_string_or(item, "before", "");
        move->after = json_string_or(item, "after", "");
        if (json_need_bytes(item, "name", &move->name, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int read_moves(const struct real_git *real, const cJSON *json, struct moves *moves,
                      struct error *error)
{
    if (parse_moves(json, moves, error) < 0 ||
        (moves->count > 0 &&
         git_run_for_list(
             &real->git,
             GIT_ARGUMENTS("for-each-ref", "--format=%(refname) %(objectname) %(symref)"), NULL,
             '\n', &moves->listing, error) < 0)) {
        return -1;
    }
    strings_sort(&moves->listing);
    for (size_t index = 0; index < moves->count; index++) {
        if (read_present(real, moves, &moves->items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Git cannot have both "fix" and "fix/typo". */
static const char *find_clash(const struct moves *moves, const char *name)
{
    const char *line = find_line(moves, name, '/');
    for (const char *end = strchr(name, '/'); end != NULL && line == NULL;
         end = strchr(end + 1, '/')) {
        AUTO_FREE char *above = xstrndup(name, (size_t)(end - name));
        line = find_line(moves, above, ' ');
    }
    return line;
}

int ref_edit_check(const struct real_git *real, const cJSON *json, struct error *error)
{
    CLEANUP(moves_finish) struct moves moves = {0};
    if (read_moves(real, json, &moves, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < moves.count; index++) {
        const struct ref_move *move = &moves.items[index];
        const char *clash = find_clash(&moves, move->name);
        if (move->symbolic) {
            error_set(error, "%s now stands for a branch", move->name);
            return error_mark(error, ERROR_IN_THE_WAY);
        }
        if (!text_equal(move->present, move->before)) {
            error_set(error, "%s has moved", move->name);
            return error_mark(error, ERROR_MOVED);
        }
        if (clash != NULL) {
            error_set(error, "your %.*s is in the way of %s", (int)strcspn(clash, " "), clash,
                      move->name);
            return error_mark(error, ERROR_IN_THE_WAY);
        }
    }
    return 0;
}

static void append_command(struct buffer *input, const char *name, const char *from, const char *to)
{
    if (text_equal(from, to)) {
        return;
    }
    const char *verb = to[0] == '\0' ? "delete" : "update";
    buffer_printf(input, "%s ", from[0] == '\0' ? "create" : verb);
    buffer_append(input, name, strlen(name) + 1);
    buffer_append(input, to, to[0] != '\0' ? strlen(to) + 1 : 0);
    buffer_append(input, from, from[0] != '\0' ? strlen(from) + 1 : 0);
}

static int run_commands(const struct real_git *real, const struct buffer *input, int lock,
                        struct error *error)
{
    const char *const *arguments =
        GIT_ARGUMENTS("update-ref", "-m", "chock apply", "--no-deref", "-z", "--stdin");
    return input->length == 0 ||
                   git_try_streams(&real->git, arguments, input, (int[]){-1, lock, -1}, error) == 0
               ? 0
               : -1;
}

int ref_edit_apply(const struct real_git *real, const cJSON *json, int lock, struct error *error)
{
    CLEANUP(moves_finish) struct moves moves = {0};
    AUTO_BUFFER struct buffer input = {0};
    if (parse_moves(json, &moves, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < moves.count; index++) {
        const struct ref_move *move = &moves.items[index];
        append_command(&input, move->name, move->before, move->after);
    }
    if (run_commands(real, &input, lock, error) == 0) {
        return 0;
    }
    /* A ref that moved meanwhile makes the better message. */
    struct error cause = {0};
    if (ref_edit_check(real, json, &cause) < 0 && cause.kind == ERROR_MOVED) {
        *error = cause;
    }
    return -1;
}

int ref_edit_began(const struct real_git *real, const cJSON *json, struct error *error)
{
    CLEANUP(moves_finish) struct moves moves = {0};
    if (read_moves(real, json, &moves, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < moves.count; index++) {
        const struct ref_move *move = &moves.items[index];
        if (!text_equal(move->before, move->after) && text_equal(move->present, move->after)) {
            return 1;
        }
    }
    return 0;
}

/*
 * A git that was killed leaves its lock, which holds the id that it was about to write. It held an
 * empty lock on HEAD for as long.
 */
static void remove_own_lock(const struct real_git *real, const struct ref_move *move)
{
    AUTO_FREE char *path = real_git_lock_path(real, move->name);
    AUTO_FREE char *head = real_git_lock_path(real, "HEAD");
    AUTO_BUFFER struct buffer text = {0};
    bool holds_id = move->after[0] != '\0' &&
                    file_read(path, GIT_ID_SIZE, &text, &(struct error){0}) == 0 &&
                    text_starts_with(buffer_text(&text), move->after);
    if (holds_id && file_read(head, 0, &text, &(struct error){0}) == 0) {
        unlink(head);
    }
    if (holds_id || text_starts_with(move->name, "refs/chock/")) {
        unlink(path);
    }
}

int ref_edit_settle(const struct real_git *real, const cJSON *json, bool forward, int lock,
                    struct error *error)
{
    CLEANUP(moves_finish) struct moves moves = {0};
    AUTO_BUFFER struct buffer input = {0};
    if (read_moves(real, json, &moves, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < moves.count; index++) {
        const struct ref_move *move = &moves.items[index];
        const char *from = forward ? move->before : move->after;
        remove_own_lock(real, move);
        if (text_equal(move->present, from) && !move->symbolic) {
            append_command(&input, move->name, from, forward ? move->after : move->before);
        }
    }
    return run_commands(real, &input, lock, error);
}
