#include "agentd/session/workspace/git_directory.h"

#include "agentd/session/workspace/git_config.h"
#include "common/base/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { SETTINGS_LIMIT = 128 << 20 };

static const char *const settings_files[] = {
    "config", "info/exclude", "info/attributes", "info/sparse-checkout", "shallow",
};

int git_directory_write(const char *path, const char *name, const void *bytes, size_t length,
                        struct error *error)
{
    AUTO_FREE char *file = path_join(path, name);
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0) {
        return error_errno(error, "cannot create %s", file);
    }
    return fd_write_all(fd, bytes, length, error) < 0 ? error_wrap(error, "%s", file) : 0;
}

int git_directory_make_open(const char *path, const char *name, struct error *error)
{
    AUTO_FREE char *directory = path_join(path, name);
    return mkdir(directory, 0755) < 0 || chmod(directory, 0755) < 0
               ? error_errno(error, "cannot make the directory %s", directory)
               : 0;
}

int git_directory_make_parents(const char *path, const char *name, struct error *error)
{
    for (const char *end = strchr(name, '/'); end != NULL; end = strchr(end + 1, '/')) {
        AUTO_FREE char *parent = xasprintf("%s/%.*s", path, (int)(end - name), name);
        if (!file_exists(parent) && git_directory_make_open(parent, "", error) < 0) {
            return -1;
        }
    }
    return 0;
}

int git_directory_configure(const char *path, const char *const *settings, struct error *error)
{
    if (settings[0] == NULL) {
        return 0;
    }
    AUTO_FREE char *file = path_join(path, "config");
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(file, SETTINGS_LIMIT, &text, error) < 0) {
        return -1;
    }
    for (; settings[0] != NULL; settings += 2) {
        git_config_append(&text, settings[0], settings[1]);
    }
    return git_directory_write(path, "config", text.data, text.length, error);
}

static int make_skeleton(const char *path, const char *alternate, struct error *error)
{
    static const char *const directories[] = {"", "info", "objects", "objects/info", "refs"};
    static const char head[] = "ref: refs/heads/main\n";
    for (size_t index = 0; index < ARRAY_LENGTH(directories); index++) {
        if (git_directory_make_open(path, directories[index], error) < 0) {
            return -1;
        }
    }
    if (alternate != NULL && git_directory_write(path, "objects/info/alternates", alternate,
                                                 strlen(alternate), error) < 0) {
        return -1;
    }
    return git_directory_write(path, "HEAD", head, strlen(head), error);
}

static int write_unless_empty(const char *path, const char *name, const struct buffer *text,
                              struct error *error)
{
    return text->length > 0 ? git_directory_write(path, name, text->data, text->length, error) : 0;
}

int git_directory_create(const char *path, const struct repository *model, const char *alternate,
                         struct error *error)
{
    static const char verbatim[] = "* -text -filter -ident -working-tree-encoding\n";
    AUTO_BUFFER struct buffer config = {0};
    if (make_skeleton(path, alternate, error) < 0) {
        return -1;
    }
    if (model == NULL) {
        git_config_format(&(struct strings){0}, (struct git_config_options){0}, &config);
        return write_unless_empty(path, "config", &config, error) < 0
                   ? -1
                   : git_directory_write(path, "info/attributes", verbatim, strlen(verbatim),
                                         error);
    }
    struct git_config_options options = {
        .sha256 = model->sha256,
        .lfs = repository_setting(&model->settings, "filter.lfs.clean") != NULL && git_has_lfs(),
    };
    git_config_format(&model->settings, options, &config);
    const struct buffer *texts[ARRAY_LENGTH(settings_files)] = {
        &config, &model->exclude, &model->attributes, &model->sparse, &model->shallow,
    };
    for (size_t index = 0; index < ARRAY_LENGTH(texts); index++) {
        if (write_unless_empty(path, settings_files[index], texts[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

int git_directory_duplicate(const char *path, const char *original, const char *alternate,
                            struct error *error)
{
    if (make_skeleton(path, alternate, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(settings_files); index++) {
        AUTO_FREE char *source = path_join(original, settings_files[index]);
        AUTO_BUFFER struct buffer text = {0};
        if (file_exists(source) &&
            (file_read(source, SETTINGS_LIMIT, &text, error) < 0 ||
             write_unless_empty(path, settings_files[index], &text, error) < 0)) {
            return -1;
        }
    }
    return 0;
}
