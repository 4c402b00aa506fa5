#include "agentd/session/apply/lock_files.h"

#include "agentd/session/apply/wording.h"
#include "common/base/path.h"
#include "common/base/text.h"

static const char *const commands[][2] = {
    {"package-lock.json", "npm install"},
    {"npm-shrinkwrap.json", "npm install"},
    {"yarn.lock", "yarn install"},
    {"pnpm-lock.yaml", "pnpm install"},
    {"bun.lock", "bun install"},
    {"bun.lockb", "bun install"},
    {"deno.lock", "deno install"},
    {"uv.lock", "uv sync"},
    {"poetry.lock", "poetry install"},
    {"pdm.lock", "pdm sync"},
    {"Pipfile.lock", "pipenv sync"},
    {"pixi.lock", "pixi install"},
    {"requirements.txt", "pip install -r requirements.txt"},
    {"Cargo.lock", "cargo fetch"},
    {"go.sum", "go mod download"},
    {"Gemfile.lock", "bundle install"},
    {"composer.lock", "composer install"},
    {"mix.lock", "mix deps.get"},
    {"pubspec.lock", "dart pub get"},
    {"packages.lock.json", "dotnet restore"},
    {"Package.resolved", "swift package resolve"},
    {"Podfile.lock", "pod install"},
    {".terraform.lock.hcl", "terraform init"},
};

char *lock_files_advise(const struct edits *edits)
{
    AUTO_STRINGS struct strings files = {0};
    AUTO_STRINGS struct strings advice = {0};
    for (size_t index = 0; index < edits->count; index++) {
        const struct edit *edit = &edits->items[index];
        /* The session's own installation may come back with --include. */
        for (size_t row = 0;
             edit->kind == EDIT_WRITE && !edit->own_mode && row < ARRAY_LENGTH(commands); row++) {
            if (text_equal(path_base(edit->path), commands[row][0])) {
                strings_add(&files, edit->path);
                strings_add_unique(&advice, commands[row][1]);
            }
        }
    }
    AUTO_FREE char *names = wording_name_some(&files);
    AUTO_FREE char *how = strings_join(&advice, "; ");
    return files.count > 0
               ? xasprintf("%s changed, so install the dependencies here: %s", names, how)
               : NULL;
}
