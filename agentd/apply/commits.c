#include "agentd/apply/commits.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <inttypes.h>
#include <string.h>

#define AGENT GIT_AGENT_NAME " <" GIT_AGENT_EMAIL ">"

int commits_set_patch_id(const struct work *work, const char *before, const char *after,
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
    return 0;
}

/* Writes a commit on top of `tip`, and moves that on. `entry` may be NULL. */
static int write_commit(const struct work *work, const char *tree, const char *author,
                        const char *message, char tip[GIT_ID_SIZE], cJSON *entry,
                        struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    int64_t now = clock_now_ms() / 1000;
    buffer_printf(&text, "tree %s\n", tree);
    if (tip[0] != '\0') {
        buffer_printf(&text, "parent %s\n", tip);
    }
    buffer_printf(&text, "author %s %" PRId64 " +0000\ncommitter " AGENT " %" PRId64 " +0000\n\n%s",
                  author, now, now, message);
    if (git_run_for_id(&work->git, GIT_ARGUMENTS("hash-object", "-w", "-t", "commit", "--stdin"),
                       &text, tip, error) < 0) {
        return -1;
    }
    if (entry != NULL) {
        char digest[SHA256_HEX_SIZE];
        sha256_hex(text.data, text.length, digest);
        json_set_string(entry, "id", tip);
        json_set_string(entry, "sha256", digest);
    }
    return 0;
}

static int write_developers(const struct work *work, const struct replay *replay,
                            char tip[GIT_ID_SIZE], struct error *error)
{
    AUTO_GIT struct git real = {0};
    AUTO_BUFFER struct buffer identity = {0};
    git_init_real(&real, work->record->root);
    git_run(&real, GIT_ARGUMENTS("var", "GIT_AUTHOR_IDENT"), NULL, &identity, &(struct error){0});
    const char *end = strrchr(buffer_text(&identity), '>');
    AUTO_FREE char *author = end != NULL
                                 ? xstrndup(identity.data, (size_t)(end + 1 - identity.data))
                                 : xstrdup("Developer <>");
    return write_commit(work, replay->base_tree, author,
                        "Uncommitted work that a session went on to change\n", tip, NULL, error);
}

static void append_message(struct buffer *out, const struct work *work,
                           const struct replay_step *step)
{
    if (step->message != NULL) {
        buffer_printf(out, "%s\n\n", step->message);
    } else {
        buffer_printf(out, "Changes from session %s\n\n", work->record->session);
    }
}

static void append_trailers(struct buffer *out, const struct work *work,
                            const struct commits_request *request)
{
    AUTO_FREE char *approver = text_safe(request->approver);
    buffer_printf(out, "Chock-Session: %s\n", work->record->session);
    if (!text_equal(request->session, work->record->session)) {
        buffer_printf(out, "Chock-Applied-In: %s\n", request->session);
    }
    buffer_printf(out, "Approved-by: %s\n", approver);
}

int commits_write(const struct work *work, const struct replay *replay,
                  const struct commits_request *request, char tip[GIT_ID_SIZE], cJSON *made,
                  struct error *error)
{
    text_copy(tip, GIT_ID_SIZE, work->record->start.head);
    if (!text_equal(replay->head_tree, replay->base_tree) &&
        write_developers(work, replay, tip, error) < 0) {
        return -1;
    }
    AUTO_BUFFER struct buffer message = {0};
    const char *previous = replay->base_tree;
    for (size_t index = 0; index < replay->count; index++) {
        const struct replay_step *step = &replay->steps[index];
        if (step->message != NULL || message.length == 0) {
            append_message(&message, work, step);
        }
        if (request->squash && index + 1 < replay->count) {
            continue;
        }
        append_trailers(&message, work, request);
        cJSON *entry = json_push(made, json_object());
        if (write_commit(work, step->tree, AGENT, message.data, tip, entry, error) < 0 ||
            commits_set_patch_id(work, previous, step->tree, entry, error) < 0) {
            return -1;
        }
        previous = step->tree;
        buffer_truncate(&message, 0);
    }
    return 0;
}
