#include "policyd/ctl/draft.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <string.h>
#include <sys/stat.h>

static int read_ceiling(const char *path, const char *name, struct tuf_ceilings *ceilings,
                        struct error *error)
{
    enum policy_layer_kind kind =
        text_equal(name, TUF_ORG_CEILING) ? POLICY_LAYER_ORG : POLICY_LAYER_GROUP;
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
    for (size_t index = 0; index < layer->warnings.count; index++) {
        output_warning("%s", layer->warnings.items[index]);
    }
    tuf_ceilings_add(ceilings, name, buffer_text(&text));
    return tuf_ceilings_check_size(ceilings, error);
}

/* A ceiling that was skipped for its name would leave its group wider than its author thinks. */
static int read_groups(const char *directory, struct tuf_ceilings *ceilings, struct error *error)
{
    AUTO_FREE char *groups = path_join(directory, "groups");
    AUTO_STRINGS struct strings files = {0};
    if (file_exists(groups) && directory_list(groups, &files, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < files.count; index++) {
        const char *file = files.items[index];
        if (file[0] == '.' || text_ends_with(file, "~") || text_ends_with(file, ".md")) {
            continue;
        }
        AUTO_FREE char *path = path_join(groups, file);
        AUTO_FREE char *name = path_join("groups", file);
        AUTO_FREE char *group = tuf_ceiling_group(name);
        if (group == NULL) {
            return error_set(
                error, "%s must be called NAME.zon, with a-z, 0-9, '-' and '_' in NAME", path);
        }
        if (read_ceiling(path, name, ceilings, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int draft_read(const char *path, struct tuf_ceilings *ceilings, bool *is_directory,
               struct error *error)
{
    struct stat status;
    *is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!*is_directory) {
        return read_ceiling(path, TUF_ORG_CEILING, ceilings, error);
    }
    AUTO_FREE char *org = path_join(path, TUF_ORG_CEILING);
    if (read_ceiling(org, TUF_ORG_CEILING, ceilings, error) < 0) {
        return -1;
    }
    return read_groups(path, ceilings, error);
}
