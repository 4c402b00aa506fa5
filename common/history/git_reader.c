#include "common/history/git_reader.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { COMPLAINT_LIMIT = 500, GIT_SECONDS = 600, GIT_OUTPUT_GIB = 4 };

static void make_command(struct strings *argv, const char *const *arguments)
{
    strings_add_vector(argv, GIT_WORDS("git", "--no-replace-objects", "-c",
                                       "core.commitGraph=false", "-c", "core.hooksPath=/dev/null",
                                       "-c", "core.fsmonitor=", "-c", "core.warnAmbiguousRefs=true",
                                       "-c", "advice.graftFileDeprecated=false"));
    strings_add_vector(argv, arguments);
}

static int complain(const char *command, int status, char *said, struct error *error)
{
    for (char *letter = said; *letter != '\0'; letter++) {
        *letter = *letter == '\n' ? ' ' : *letter;
    }
    return text_trim(said)[0] != '\0'
               ? error_set(error, "git %s: %.*s", command, COMPLAINT_LIMIT, said)
               : error_set(error, "git %s ended with status %d", command, status);
}

static int try_real(const struct git_reader *reader, const char *const *arguments,
                    const char *input, struct process_result *result, struct error *error)
{
    static const char *const overrides[] = {"LC_ALL=C", "GIT_ALLOW_PROTOCOL=none",
                                            "GIT_NO_LAZY_FETCH=1", "GIT_GRAFT_FILE=/dev/null"};
    AUTO_STRINGS struct strings argv = {0};
    AUTO_STRINGS struct strings environment = {0};
    make_command(&argv, arguments);
    strings_add_vector(&environment, (const char *const *)environ);
    for (size_t index = 0; index < ARRAY_LENGTH(overrides); index++) {
        strings_set_variable(&environment, overrides[index]);
    }
    const struct process_request request = {
        .argv = strings_vector(&argv),
        .program = reader->program,
        .environment = strings_vector(&environment),
    };
    return process_run(&request, input, input != NULL ? strlen(input) : 0, result, error);
}

int git_reader_run_real(const struct git_reader *reader, const char *const *arguments,
                        const char *input, struct buffer *output, struct error *error)
{
    AUTO_PROCESS_RESULT struct process_result result = {0};
    if (try_real(reader, arguments, input, &result, error) < 0) {
        return -1;
    }
    if (result.status != 0) {
        AUTO_FREE char *said = buffer_steal(&result.errors);
        return complain(arguments[0], result.status, said, error);
    }
    buffer_append(output, buffer_text(&result.output), result.output.length);
    return 0;
}

static int make_scratch(struct git_reader *reader, const char *objects, bool uses_sha256,
                        struct error *error)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *name =
        path_join(text_starts_with(temporary != NULL ? temporary : "", "/") ? temporary : "/tmp",
                  "chock-history-XXXXXX");
    if (mkdtemp(name) == NULL) {
        return error_errno(error, "cannot make %s", name);
    }
    reader->scratch = STEAL(name);
    const char *const files[][2] = {
        {"HEAD", "ref: refs/heads/none\n"},
        {"refs/.keep", ""},
        {"objects/info/alternates", "../borrowed\n"},
        {"config", uses_sha256 ? "[core]\nbare = true\nrepositoryFormatVersion = 1\n"
                                 "[extensions]\nobjectFormat = sha256\n"
                               : "[core]\nbare = true\n"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(files); index++) {
        AUTO_FREE char *path = path_join(reader->scratch, files[index][0]);
        AUTO_FREE char *directory = path_parent(path);
        if (directory_make(directory, 0700, error) < 0 ||
            file_create(path, files[index][1], strlen(files[index][1]), 0600, error) < 0) {
            return -1;
        }
    }
    AUTO_FREE char *link = path_join(reader->scratch, "borrowed");
    return symlink(objects, link) < 0 ? error_errno(error, "cannot make %s", link) : 0;
}

int git_reader_open(const char *program, struct git_reader *reader, struct error *error)
{
    AUTO_BUFFER struct buffer facts = {0};
    reader->program = program;
    if (git_reader_run_real(reader,
                            GIT_WORDS("rev-parse", "--is-shallow-repository",
                                      "--show-object-format", "--path-format=absolute",
                                      "--git-path", "objects"),
                            NULL, &facts, error) < 0) {
        return error_wrap(error, "cannot open the repository here");
    }
    buffer_truncate(&facts, facts.length > 0 ? facts.length - 1 : 0);
    const char *text = buffer_text(&facts);
    const char *format = strchr(text, '\n');
    const char *objects = format != NULL ? strchr(format + 1, '\n') : NULL;
    if (objects == NULL || objects[1] != '/') {
        return error_set(error, "git is too old: install version 2.31 or later");
    }
    reader->is_shallow = text_starts_with(text, "true");
    return make_scratch(reader, objects + 1, text_starts_with(format + 1, "sha256"), error);
}

void git_reader_finish(struct git_reader *reader)
{
    if (reader->scratch != NULL) {
        tree_remove(reader->scratch, &(struct error){0});
        free(STEAL(reader->scratch));
    }
}

int git_reader_resolve(const struct git_reader *reader, const char *name, char id[OBJECT_ID_SIZE],
                       struct error *error)
{
    AUTO_PROCESS_RESULT struct process_result result = {0};
    AUTO_FREE char *peeled = xasprintf("%s^{commit}", name);
    if (try_real(reader, GIT_WORDS("rev-parse", "--verify", "--end-of-options", peeled), NULL,
                 &result, error) < 0) {
        return -1;
    }
    /* Git would prefer a tag named origin/main, which anyone who can push may have made. */
    if (strstr(buffer_text(&result.errors), "is ambiguous") != NULL && !object_id_is_valid(name)) {
        return error_set(error, "'%s' names more than one thing: give a full ref or an id", name);
    }
    AUTO_FREE char *found = buffer_steal(&result.output);
    if (result.status != 0 || !object_id_is_valid(text_trim(found))) {
        error_set(error, "there is no commit '%s' in this %s", name,
                  reader->is_shallow ? "shallow clone. Run 'git fetch --unshallow'"
                                     : "repository. Check the name, or fetch it");
        error->number = ENOENT;
        return -1;
    }
    text_copy(id, OBJECT_ID_SIZE, found);
    return 0;
}

int git_reader_resolve_range(const struct git_reader *reader, const char *range,
                             char base[OBJECT_ID_SIZE], char head[OBJECT_ID_SIZE],
                             struct error *error)
{
    const char *dots = strstr(range, "..");
    if (dots == NULL || dots[2] == '.') {
        return error_set(error, "'%s' is not a range with two dots, such as origin/main..HEAD",
                         range);
    }
    AUTO_FREE char *first = xstrndup(range, (size_t)(dots - range));
    if (git_reader_resolve(reader, first[0] != '\0' ? first : "HEAD", base, error) < 0) {
        return -1;
    }
    return git_reader_resolve(reader, dots[2] != '\0' ? dots + 2 : "HEAD", head, error);
}

/* Standard input, output and error, as files without names. */
struct streams {
    int fds[3];
};

static void streams_finish(struct streams *streams)
{
    for (size_t index = 0; index < ARRAY_LENGTH(streams->fds); index++) {
        fd_close(&streams->fds[index]);
    }
}

static int open_streams(const struct git_reader *reader, const char *input, size_t length,
                        struct streams *streams, struct error *error)
{
    for (size_t index = 0; index < ARRAY_LENGTH(streams->fds); index++) {
        AUTO_FREE char *path = path_join(reader->scratch, "stream-XXXXXX");
        streams->fds[index] = mkostemp(path, O_CLOEXEC);
        if (streams->fds[index] < 0 || unlink(path) < 0) {
            return error_errno(error, "cannot make a file in %s", reader->scratch);
        }
    }
    if (fd_write_all(streams->fds[0], input, length, error) < 0) {
        return -1;
    }
    return lseek(streams->fds[0], 0, SEEK_SET) < 0 ? error_errno(error, "cannot rewind") : 0;
}

/* A few small objects can spell a tree of any size. */
static int run_limited(const struct git_reader *reader, const char *const *arguments,
                       const struct streams *streams, int *status, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    make_command(&argv, arguments);
    const struct process_request request = {
        .argv = strings_vector(&argv),
        .program = reader->program,
        .environment =
            GIT_WORDS("GIT_DIR=.", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1"),
        .directory = reader->scratch,
    };
    pid_t pid = 0;
    if (process_start(&request, streams->fds, ARRAY_LENGTH(streams->fds), &pid, error) < 0) {
        return -1;
    }
    const rlim_t bytes = (rlim_t)GIT_OUTPUT_GIB << 30;
    prlimit(pid, RLIMIT_CPU, &(struct rlimit){GIT_SECONDS, GIT_SECONDS}, NULL);
    prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}, NULL);
    prlimit(pid, RLIMIT_DATA, &(struct rlimit){bytes, bytes}, NULL);
    *status = process_wait(pid);
    return 0;
}

int git_reader_run(const struct git_reader *reader, const char *const *arguments, const char *input,
                   size_t input_length, struct git_output *output, struct error *error)
{
    CLEANUP(streams_finish) struct streams streams = {{-1, -1, -1}};
    *output = (struct git_output){.data = "", .status = -1};
    if (open_streams(reader, input, input_length, &streams, error) < 0 ||
        run_limited(reader, arguments, &streams, &output->status, error) < 0) {
        return -1;
    }
    off_t length = lseek(streams.fds[1], 0, SEEK_END);
    if (length > 0) {
        void *mapped = mmap(NULL, (size_t)length, PROT_READ, MAP_PRIVATE, streams.fds[1], 0);
        if (mapped == MAP_FAILED) {
            return error_errno(error, "cannot read the output of git %s", arguments[0]);
        }
        output->data = mapped;
        output->length = (size_t)length;
    }
    if (output->status != 0) {
        char said[COMPLAINT_LIMIT + 1] = "";
        return pread(streams.fds[2], said, COMPLAINT_LIMIT, 0) < 0
                   ? error_errno(error, "git %s failed", arguments[0])
                   : complain(arguments[0], output->status, said, error);
    }
    return 0;
}

void git_output_finish(struct git_output *output)
{
    if (output->length > 0) {
        munmap((void *)output->data, output->length);
    }
    *output = (struct git_output){0};
}

int git_reader_each_object(const struct git_reader *reader, const struct strings *names,
                           const char *type, object_visitor *visit, void *context,
                           struct error *error)
{
    AUTO_FREE char *input = strings_join(names, "\n");
    AUTO_GIT_OUTPUT struct git_output output = {0};
    if (git_reader_run(reader, GIT_WORDS("cat-file", "--batch", "--buffer"), input, strlen(input),
                       &output, error) < 0) {
        return -1;
    }
    /* Each is "NAME missing", or "ID TYPE SIZE" and then the object and a newline. */
    for (size_t offset = 0; offset < output.length;) {
        const char *line = output.data + offset;
        const char *end = memchr(line, '\n', output.length - offset);
        AUTO_STRINGS struct strings words = {0};
        strings_split(&words, line, end != NULL ? (size_t)(end - line) : 0, ' ');
        offset = end != NULL ? (size_t)(end + 1 - output.data) : output.length;
        if (words.count == 2) {
            continue;
        }
        uint64_t size = 0;
        if (words.count != 3 ||
            !text_parse_unsigned(words.items[2], output.length - offset, &size)) {
            return error_set(error, "git listed an object that cannot be read");
        }
        if (text_equal(words.items[1], type) &&
            visit(context, words.items[0], output.data + offset, size, error) < 0) {
            return -1;
        }
        offset += size + 1;
    }
    return 0;
}
