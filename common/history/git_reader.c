#include "common/history/git_reader.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct git_limits limits = {600, UINT64_C(4) << 30, UINT64_C(4) << 30};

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
    git_init(&reader->empty, reader->real.program, name,
             GIT_ARGUMENTS("GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1"));
    git_set_setting(&reader->empty, "core.commitGraph", "false");
    reader->empty.limits = limits;
    reader->empty.limited = true;
    const char *const files[][2] = {
        {"HEAD", "ref: refs/heads/none\n"},
        {"refs/.keep", ""},
        {"objects/info/alternates", "../borrowed\n"},
        {"config", uses_sha256 ? "[core]\nbare = true\nrepositoryFormatVersion = 1\n"
                                 "[extensions]\nobjectFormat = sha256\n"
                               : "[core]\nbare = true\n"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(files); index++) {
        AUTO_FREE char *path = path_join(name, files[index][0]);
        AUTO_FREE char *directory = path_parent(path);
        if (directory_make(directory, 0700, error) < 0 ||
            file_create(path, files[index][1], strlen(files[index][1]), 0600, error) < 0) {
            return -1;
        }
    }
    AUTO_FREE char *link = path_join(name, "borrowed");
    return symlink(objects, link) < 0 ? error_errno(error, "cannot make %s", link) : 0;
}

int git_reader_open(const char *program, struct git_reader *reader, struct error *error)
{
    AUTO_BUFFER struct buffer facts = {0};
    AUTO_STRINGS struct strings directories = {0};
    path_split_list(getenv("PATH"), &directories);
    AUTO_FREE char *found = path_find_program(&directories, "git");
    git_init(&reader->real, program != NULL ? program : found, ".", (const char *const *)environ);
    git_set_setting(&reader->real, "core.commitGraph", "false");
    git_set_setting(&reader->real, "core.warnAmbiguousRefs", "true");
    if (git_run(&reader->real,
                GIT_ARGUMENTS("rev-parse", "--is-shallow-repository", "--show-object-format",
                              "--path-format=absolute", "--git-path", "objects"),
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
    if (reader->empty.directory != NULL) {
        tree_remove(reader->empty.directory, &(struct error){0});
    }
    git_finish(&reader->empty);
    git_finish(&reader->real);
}

int git_reader_resolve(const struct git_reader *reader, const char *name, char id[OBJECT_ID_SIZE],
                       struct error *error)
{
    AUTO_FREE char *peeled = xasprintf("%s^{commit}", name);
    AUTO_CLOSE int said = memfd_create("git", MFD_CLOEXEC);
    char text[4096] = "";
    int status = git_try_streams(&reader->real,
                                 GIT_ARGUMENTS("rev-parse", "--verify", "--end-of-options", peeled),
                                 NULL, (int[]){-1, said, said}, error);
    if (status < 0 || pread(said, text, sizeof(text) - 1, 0) < 0) {
        return status < 0 ? -1 : error_errno(error, "cannot read the output of git rev-parse");
    }
    /* Git would prefer a tag named origin/main, which anyone who can push may have made. */
    if (strstr(text, "is ambiguous") != NULL && !object_id_is_valid(name)) {
        return error_set(error, "'%s' names more than one thing: give a full ref or an id", name);
    }
    const char *last_line = strrchr(text_trim(text), '\n');
    const char *found = last_line != NULL ? last_line + 1 : text;
    if (status != 0 || !object_id_is_valid(found)) {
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

int git_reader_run(const struct git_reader *reader, const char *const *arguments, const char *input,
                   size_t input_length, struct git_output *output, struct error *error)
{
    *output = (struct git_output){.data = "", .status = -1};
    AUTO_FREE char *path = path_join(reader->empty.directory, "output-XXXXXX");
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) < 0) {
        return error_errno(error, "cannot make a file in %s", reader->empty.directory);
    }
    const struct buffer borrowed = {.data = (char *)input, .length = input_length};
    output->status =
        git_try_streams(&reader->empty, arguments, &borrowed, (int[]){-1, fd, -1}, error);
    off_t length = lseek(fd, 0, SEEK_END);
    if (length > 0) {
        void *mapped = mmap(NULL, (size_t)length, PROT_READ, MAP_PRIVATE, fd, 0);
        if (mapped == MAP_FAILED) {
            return error_errno(error, "cannot read the output of git %s", arguments[0]);
        }
        output->data = mapped;
        output->length = (size_t)length;
    }
    return output->status != 0 ? -1 : 0;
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
    if (git_reader_run(reader, GIT_ARGUMENTS("cat-file", "--batch", "--buffer"), input,
                       strlen(input), &output, error) < 0) {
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
