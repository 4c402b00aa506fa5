#include "policyd/ctl/draft.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_ceiling(const char *path, const char *name, struct draft *draft,
                        struct error *error)
{
    enum policy_layer_kind kind = policy_layer_kind_of_target(name);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_LAYER struct policy_layer *layer = NULL;
    if (file_read(path, POLICY_MAX_BYTES, &text, error) < 0 ||
        policy_layer_parse(kind, path, buffer_text(&text), text.length, &layer, error) < 0) {
        return -1;
    }
    if (text_normalise_saved(&text, error) < 0 || strlen(buffer_text(&text)) != text.length ||
        !text_is_utf8(buffer_text(&text), text.length)) {
        return error_set(error, "%s is not Unicode text throughout: save it as UTF-8", path);
    }
    output_warnings(&layer->warnings);
    tuf_ceilings_add(&draft->ceilings, name, buffer_text(&text));
    strings_add(&draft->paths, path);
    return tuf_ceilings_check_size(&draft->ceilings, error);
}

/* `file` is the name that the file at `path` has among the groups. */
static int read_group(const char *path, const char *file, struct draft *draft, struct error *error)
{
    AUTO_FREE char *name = path_join("groups", file);
    AUTO_FREE char *group = tuf_ceiling_group(name);
    if (group == NULL) {
        return error_set(error, "%s must be called NAME.zon, with a-z, 0-9, '-' and '_' in NAME",
                         path);
    }
    return read_ceiling(path, name, draft, error);
}

static bool is_like_groups(const char *directory)
{
    const char *name = path_base(directory);
    return strcasecmp(name, "groups") == 0 || strcasecmp(name, "group") == 0;
}

static bool is_another_kind_of_file(const char *file)
{
    return text_equal(file, "chock.zon") || text_equal(file, "config.zon");
}

/* A ceiling that was skipped for its name would leave its group wider than its author thinks. */
static int check_strays(const char *directory, struct error *error)
{
    AUTO_STRINGS struct strings files = {0};
    if (directory_list(directory, &files, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < files.count; index++) {
        const char *file = files.items[index];
        AUTO_FREE char *path = path_join(directory, file);
        if (is_like_groups(file) && !text_equal(file, "groups")) {
            return error_set(error, "%s would be left out: it must be called groups", path);
        }
        if (file[0] != '.' && text_ends_with(file, ".zon") && !text_equal(file, TUF_ORG_CEILING) &&
            !is_another_kind_of_file(file)) {
            output_warning("%s is left out. A group's ceiling belongs in groups/", path);
        }
    }
    return 0;
}

static int read_directory(const char *directory, struct draft *draft, struct error *error)
{
    AUTO_FREE char *real = realpath(directory, NULL);
    AUTO_FREE char *org = path_join(directory, TUF_ORG_CEILING);
    AUTO_FREE char *groups = path_join(directory, "groups");
    AUTO_STRINGS struct strings files = {0};
    if (real != NULL && is_like_groups(real)) {
        return error_set(error, "%s holds only groups. Give the directory above it, or one file",
                         directory);
    }
    if (read_ceiling(org, TUF_ORG_CEILING, draft, error) < 0 ||
        check_strays(directory, error) < 0 ||
        (file_exists(groups) && directory_list(groups, &files, error) < 0)) {
        return -1;
    }
    for (size_t index = 0; index < files.count; index++) {
        const char *file = files.items[index];
        AUTO_FREE char *path = path_join(groups, file);
        if (file[0] != '.' && !text_ends_with(file, "~") && !text_ends_with(file, ".md") &&
            read_group(path, file, draft, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int refuse_to_guess(const char *path, struct error *error)
{
    return error_set(error,
                     "%s may not be meant to replace org.zon. Say which ceiling it is, with --as "
                     "org.zon or --as groups/NAME.zon",
                     path);
}

/* A link or the working directory can hide where a file lies, so both of its paths count. */
static int read_file(const char *path, struct draft *draft, struct error *error)
{
    AUTO_FREE char *here = get_current_dir_name();
    AUTO_FREE char *typed = path_absolute(path, here != NULL ? here : "/");
    AUTO_FREE char *real = realpath(path, NULL);
    const char *const places[] = {typed, real != NULL ? real : typed};
    bool is_doubtful = is_another_kind_of_file(path_base(typed));
    draft->is_guessed = !text_equal(path_base(typed), TUF_ORG_CEILING);
    for (size_t index = 0; index < ARRAY_LENGTH(places); index++) {
        AUTO_FREE char *parent = path_parent(places[index]);
        AUTO_FREE char *grandparent = path_parent(parent);
        if (text_equal(path_base(parent), "groups") &&
            !text_equal(path_base(places[index]), TUF_ORG_CEILING)) {
            draft->is_guessed = false;
            return read_group(path, path_base(places[index]), draft, error);
        }
        is_doubtful |= is_like_groups(parent) || (draft->is_guessed && is_like_groups(grandparent));
    }
    return is_doubtful ? refuse_to_guess(path, error)
                       : read_ceiling(path, TUF_ORG_CEILING, draft, error);
}

int draft_read(const char *path, const char *name, struct draft *draft, struct error *error)
{
    struct stat status;
    draft->is_whole = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (name == NULL) {
        return draft->is_whole ? read_directory(path, draft, error) : read_file(path, draft, error);
    }
    AUTO_FREE char *group = tuf_ceiling_group(name);
    if (draft->is_whole || (group == NULL && !text_equal(name, TUF_ORG_CEILING))) {
        return error_set(error, "--as names one file, as org.zon or groups/NAME.zon");
    }
    return read_ceiling(path, name, draft, error);
}

static bool has_name_of_group(const char *path, const struct tuf_ceilings *current)
{
    const char *file = path_base(path);
    AUTO_FREE char *stem = xstrndup(file, strcspn(file, "."));
    AUTO_STRINGS struct strings groups = {0};
    strings_add(&groups, TUF_DEFAULT_GROUP);
    tuf_ceilings_groups(current, &groups);
    for (size_t index = 0; index < groups.count; index++) {
        if (strcasecmp(groups.items[index], stem) == 0) {
            return true;
        }
    }
    return false;
}

int draft_apply(const struct draft *draft, const struct tuf_ceilings *current,
                struct tuf_ceilings *result, struct error *error)
{
    const struct tuf_ceiling *given = &draft->ceilings.items[0];
    if (draft->is_guessed && has_name_of_group(draft->paths.items[0], current)) {
        return refuse_to_guess(draft->paths.items[0], error);
    }
    if (current->count == 0 && !text_equal(given->name, TUF_ORG_CEILING)) {
        return error_set(error, "%s narrows org.zon, and there is none yet. Publish that first",
                         given->name);
    }
    for (size_t index = 0; !draft->is_whole && index < current->count; index++) {
        const struct tuf_ceiling *old = &current->items[index];
        tuf_ceilings_add(result, old->name,
                         text_equal(old->name, given->name) ? given->text : old->text);
    }
    if (tuf_ceilings_find(result, given->name) == NULL) {
        tuf_ceilings_copy(result, &draft->ceilings, 0);
    }
    return tuf_ceilings_check_size(result, error);
}

void draft_finish(struct draft *draft)
{
    tuf_ceilings_finish(&draft->ceilings);
    strings_finish(&draft->paths);
}
