#include "common/base/file.h"
#include "common/base/path.h"
#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

#include <inttypes.h>
#include <string.h>

static int write_files(const char *directory, const cJSON *files, struct error *error)
{
    JSON_FOR (file, files) {
        AUTO_FREE char *path = path_join(directory, file->string);
        AUTO_FREE char *parent = path_parent(path);
        if (directory_make(parent, 0755, error) < 0 ||
            file_replace(path, file->valuestring, strlen(file->valuestring), 0644, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    const char *directory = call->arguments.items[0];
    AUTO_PROFILE struct profile profile = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (profile_open(call, &profile, error) < 0 || profile_fetch(&profile, &release, error) < 0) {
        return -1;
    }
    int64_t number = release.targets.version;
    int64_t highest = profile_highest_release(&profile);
    if (number < highest) {
        return error_set(error, "the server is at release %" PRId64 ", but %" PRId64 " exists",
                         number, highest);
    }
    if (number == 0) {
        return error_set(error, "nothing is published yet. Run 'chockctl publish' first");
    }
    /* Only what verified, under names made here, and the timestamp last for readers meanwhile. */
    AUTO_JSON cJSON *files = json_object();
    tuf_roots_export(&profile.roots, files);
    tuf_release_export(&release, files);
    if (write_files(directory, files, error) < 0) {
        return -1;
    }
    output_line("Mirrored release %" PRId64 " to %s.", number, directory);
    return 0;
}

const struct cli_command mirror_command = {
    .name = "mirror",
    .arguments = "DIR",
    .summary = "write the TUF repository to DIR/metadata and DIR/targets",
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .activity = "copying the repository",
    .run = run,
};
