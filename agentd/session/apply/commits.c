#include "agentd/session/apply/commits.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/history/change_id.h"
#include "common/history/commit.h"

#include <string.h>

enum { SQUASHED_MESSAGE_BYTES = 1 << 20 }; /* No further message is added after this many. */

int commits_name_change(const struct work *work, const char *before, const char *after,
                        cJSON *object, struct error *error)
{
    AUTO_BUFFER struct buffer patch = {0};
    AUTO_BUFFER struct buffer line = {0};
    if (work_diff(work, before, after, GIT_ARGUMENTS("-p", "--full-index", "--no-renames"), &patch,
                  error) < 0 ||
        git_run(&work->git, GIT_ARGUMENTS("patch-id", "--stable"), &patch, &line, error) < 0) {
        return -1;
    }
    buffer_truncate(&line, strcspn(buffer_text(&line), " "));
    json_set_string(object, "patch_id", line.length > 0 ? line.data : NULL);

    buffer_truncate(&patch, 0);
    if (work_diff(work, before, after, GIT_ARGUMENTS(CHANGE_ID_DIFF_OPTIONS), &patch, error) < 0) {
        return -1;
    }
    char id[SHA256_HEX_SIZE];
    change_id_of(buffer_text(&patch), patch.length, id);
    json_set_string(object, "change_id", patch.length > 0 ? id : NULL);
    return 0;
}

static int store(const struct work *work, const struct buffer *object, const char *id,
                 struct error *error)
{
    char stored[GIT_ID_SIZE];
    if (git_run_for_id(&work->git, GIT_ARGUMENTS("hash-object", "-w", "-t", "commit", "--stdin"),
                       object, stored, error) < 0) {
        return -1;
    }
    return text_equal(stored, id) ? 0 : error_set(error, "git stored commit %s as %s", id, stored);
}

static int write_developers(const struct work *work, const struct replay *replay,
                            char id[GIT_ID_SIZE], struct error *error)
{
    AUTO_GIT struct git real = {0};
    AUTO_BUFFER struct buffer identity = {0};
    git_init_real(&real, work->record->root);
    git_run(&real, GIT_ARGUMENTS("var", "GIT_AUTHOR_IDENT"), NULL, &identity, &(struct error){0});
    const char *end = strrchr(buffer_text(&identity), '>');
    AUTO_FREE char *author = end != NULL
                                 ? xstrndup(identity.data, (size_t)(end + 1 - identity.data))
                                 : xstrdup("Developer <>");
    const char *head = work->record->start.head;
    const struct commit_draft draft = {
        .tree = replay->base_tree,
        .parent = head[0] != '\0' ? head : NULL,
        .author = author,
        .committer = COMMITS_AGENT,
        .time_ms = clock_now_ms(),
        .message = "Uncommitted work that a session went on to change\n",
    };
    AUTO_BUFFER struct buffer object = {0};
    return commit_compose(&draft, NULL, &object, id, error) < 0 ? -1
                                                                : store(work, &object, id, error);
}

int commits_describe(const struct work *work, const struct replay *replay, cJSON **binds,
                     struct error *error)
{
    char parent[GIT_ID_SIZE];
    text_copy(parent, sizeof(parent), work->record->start.head);
    if (!text_equal(replay->head_tree, replay->base_tree) &&
        write_developers(work, replay, parent, error) < 0) {
        return -1;
    }
    *binds = json_object();
    json_set_string(*binds, "parent", parent[0] != '\0' ? parent : NULL);
    cJSON *trees = json_set(*binds, "trees", json_array());
    for (size_t index = 0; index < replay->count; index++) {
        json_push_string(trees, replay->steps[index].tree);
    }
    return 0;
}

static void append_message(struct buffer *out, const struct work *work,
                           const struct replay_step *step)
{
    if (step->message != NULL && out->length < SQUASHED_MESSAGE_BYTES) {
        buffer_printf(out, "%s%s", out->length > 0 ? "\n\n" : "", step->message);
    } else if (out->length == 0) {
        buffer_printf(out, "Changes from session %s", work->record->session);
    }
}

static int write_signed(const struct work *work, struct recorder_link *link, const char *message,
                        bool squash, cJSON *entry, struct error *error)
{
    AUTO_BUFFER struct buffer object = {0};
    AUTO_FREE char *id = NULL;
    if (recorder_link_sign(link, message, squash, &object, &id, error) < 0 ||
        store(work, &object, id, error) < 0) {
        return -1;
    }
    char digest[SHA256_HEX_SIZE];
    sha256_hex(object.data, object.length, digest);
    json_set_string(entry, "id", id);
    json_set_string(entry, "sha256", digest);
    return 0;
}

int commits_write(const struct work *work, const struct replay *replay, struct recorder_link *link,
                  bool squash, char tip[GIT_ID_SIZE], cJSON *made, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    const char *previous = replay->base_tree;
    for (size_t index = 0; index < replay->count; index++) {
        const struct replay_step *step = &replay->steps[index];
        append_message(&message, work, step);
        if (squash && index + 1 < replay->count) {
            continue;
        }
        cJSON *entry = json_push(made, json_object());
        if (write_signed(work, link, message.data, squash, entry, error) < 0 ||
            commits_name_change(work, previous, step->tree, entry, error) < 0) {
            return -1;
        }
        text_copy(tip, GIT_ID_SIZE, json_string(entry, "id"));
        previous = step->tree;
        buffer_truncate(&message, 0);
    }
    return 0;
}
