#include "agentd/session/agent/builtin.h"

#include "agentd/session/agent/file_tools.h"
#include "agentd/session/agent/search.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int builtin_read(const char *path, struct buffer *content, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        return error_errno(error, "cannot read %s", path);
    }
    if (!S_ISREG(status.st_mode)) {
        return error_set(error, "%s is %s", path,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    }
    if (status.st_size > BUILTIN_FILE_LIMIT) {
        return error_set(error, "%s is larger than 64 MiB; use a command on it", path);
    }
    return fd_read_all(fd, BUILTIN_FILE_LIMIT, content, error) < 0 ? error_wrap(error, "%s", path)
                                                                   : 0;
}

int builtin_read_text(const char *path, struct buffer *text, struct error *error)
{
    return builtin_read(path, text, error) < 0 ? -1 : builtin_make_text(path, text, error);
}

int builtin_make_text(const char *path, struct buffer *text, struct error *error)
{
    size_t size = text->length;
    /* Text in another encoding is still worth reading as it is. */
    text_normalise_saved(text, &(struct error){0});
    if (strlen(buffer_text(text)) != text->length) {
        return error_set(error, "%s is a binary file of %zu bytes, and is not shown", path, size);
    }
    return 0;
}

void builtin_append_line(struct buffer *out, const char *line, size_t length, size_t width)
{
    buffer_append(out, line, length < width ? length : width);
    if (length > width) {
        buffer_printf(out, " [%zu more bytes of this line cut]", length - width);
    }
    buffer_append_byte(out, '\n');
}

static int serve(const char *name, struct builtin *call, struct error *error)
{
    static const struct {
        const char *name;
        builtin_tool *run;
    } tools[] = {
        {"read_file", file_tool_read},
        {"list_directory", file_tool_list},
        {"write_file", file_tool_write},
        {"edit_file", file_tool_edit},
        {"glob", search_glob},
        {"grep", search_grep},
        {BUILTIN_READ_TEXT, file_tool_read_text},
    };
    AUTO_BUFFER struct buffer input = {0};
    AUTO_JSON cJSON *request = NULL;
    if (fd_read_all(STDIN_FILENO, BUILTIN_FILE_LIMIT, &input, error) < 0 ||
        json_parse(buffer_text(&input), input.length, &request, error) < 0) {
        return -1;
    }
    call->arguments = json_get(request, "arguments");
    call->search_path = json_string_or(request, "search_path", "");
    call->limit = (size_t)json_integer(request, "limit", 0);
    for (size_t index = 0; index < ARRAY_LENGTH(tools); index++) {
        if (text_equal(tools[index].name, name)) {
            return tools[index].run(call, error);
        }
    }
    return error_set(error, "there is no built-in call named %s", name);
}

int builtin_run(const struct strings *argv)
{
    struct error error = {0};
    struct builtin call = {0};
    int result = serve(argv->items[0], &call, &error);
    if (result < 0) {
        buffer_truncate(&call.output, 0);
        buffer_append_text(&call.output, error.message);
    }
    int written = fd_write_all(STDOUT_FILENO, call.output.data, call.output.length, &error);
    buffer_finish(&call.output);
    return result < 0 || written < 0 ? 1 : 0;
}
