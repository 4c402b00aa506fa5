#include "agentd/session/workspace/saved_answers.h"

#include "agentd/session/workspace/stamp.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The file holds each answer after its length, and then a digest of the inputs and of all that. */
#define ANSWERS_FILE "git-answers-1"

enum { ANSWERS_LIMIT = 1 << 30 };

struct look {
    struct buffer *inputs;
    struct timespec began;
};

static bool add_stamp(const struct look *look, const char *path, const struct stat *status)
{
    struct stamp stamp = stamp_of(status);
    buffer_append(look->inputs, path, strlen(path) + 1);
    buffer_append(look->inputs, &stamp, sizeof(stamp));
    return stamp_is_settled(status, look->began);
}

/* A ref counts only while its object exists, which the stamps of the objects' directories cover. */
static int add_entry(void *look, const struct walk_entry *entry, struct error *error)
{
    static const char *const leading_elsewhere[] = {"commondir", "objects/info/alternates"};
    static const char *const entered[] = {"objects", "objects/info"};
    const char *path = entry->path;
    if (S_ISLNK(entry->status.st_mode) || TEXT_IN_ARRAY(path, leading_elsewhere) ||
        !add_stamp(look, path, &entry->status)) {
        return error_set(error, "cannot vouch for %s", path);
    }
    bool holds_refs = path_is_within(path, "refs") || path_is_within(path, "reftable");
    return holds_refs || TEXT_IN_ARRAY(path, entered) ? WALK_ENTER : WALK_ON;
}

void saved_answers_init(struct saved_answers *saved, const char *cache, const struct git *git,
                        const struct git_query *queries, size_t count)
{
    *saved = (struct saved_answers){.queries = queries, .count = count};
    if (cache == NULL || git->program == NULL) {
        return;
    }
    saved->path = path_join(cache, ANSWERS_FILE);
    for (size_t index = 0; index < count; index++) {
        for (const char *const *word = queries[index].arguments; *word != NULL; word++) {
            buffer_append(&saved->inputs, *word, strlen(*word) + 1);
        }
    }
    struct look look = {.inputs = &saved->inputs};
    clock_gettime(CLOCK_REALTIME, &look.began);
    AUTO_FREE char *directory = path_join(git->directory, ".git");
    struct stat program;
    if (stat(git->program, &program) < 0 || !add_stamp(&look, git->program, &program) ||
        !walk_reaches_directory(git->directory, ".git") ||
        walk_tree(directory, add_entry, &look, &(struct error){0}) < 0) {
        buffer_finish(&saved->inputs);
    }
}

static void digest_answers(const struct saved_answers *saved, const char *answers, size_t length,
                           uint8_t digest[SHA256_SIZE])
{
    struct sha256_stream *stream = sha256_stream_create();
    sha256_stream_add(stream, &saved->inputs.length, sizeof(saved->inputs.length));
    sha256_stream_add(stream, saved->inputs.data, saved->inputs.length);
    sha256_stream_add(stream, answers, length);
    sha256_stream_take(stream, digest);
    sha256_stream_destroy(stream);
}

bool saved_answers_load(const struct saved_answers *saved)
{
    AUTO_BUFFER struct buffer file = {0};
    if (saved->inputs.length == 0 ||
        file_read(saved->path, ANSWERS_LIMIT, &file, &(struct error){0}) < 0 ||
        file.length < SHA256_SIZE) {
        return false;
    }
    uint8_t digest[SHA256_SIZE];
    size_t end = file.length - SHA256_SIZE;
    digest_answers(saved, file.data, end, digest);
    if (memcmp(digest, file.data + end, SHA256_SIZE) != 0) {
        return false;
    }
    for (size_t index = 0, offset = 0; index < saved->count && offset < end; index++) {
        size_t length = 0;
        memcpy(&length, file.data + offset, sizeof(length));
        offset += sizeof(length);
        length = length < file.length - offset ? length : file.length - offset;
        buffer_append(saved->queries[index].output, file.data + offset, length);
        offset += length;
    }
    return true;
}

void saved_answers_store(const struct saved_answers *saved)
{
    if (saved->inputs.length == 0) {
        return;
    }
    AUTO_BUFFER struct buffer file = {0};
    for (size_t index = 0; index < saved->count; index++) {
        const struct buffer *answer = saved->queries[index].output;
        buffer_append(&file, &answer->length, sizeof(answer->length));
        buffer_append(&file, buffer_text(answer), answer->length);
    }
    uint8_t digest[SHA256_SIZE];
    digest_answers(saved, file.data, file.length, digest);
    buffer_append(&file, digest, sizeof(digest));
    AUTO_FREE char *cache = path_parent(saved->path);
    directory_make(cache, 0700, &(struct error){0});
    AUTO_CLOSE int fd =
        open(saved->path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    fd_write_all(fd, file.data, file.length, &(struct error){0});
}

void saved_answers_finish(struct saved_answers *saved)
{
    free(saved->path);
    buffer_finish(&saved->inputs);
}
