#include "agentd/session/apply/names.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <fnmatch.h>
#include <locale.h>
#include <string.h>
#include <strings.h>
#include <wctype.h>

/* The characters that HFS+ leaves out when it compares names. */
static bool is_ignorable(uint32_t character)
{
    return (character >= 0x200c && character <= 0x200f) ||
           (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x206a && character <= 0x206f) || character == 0xfeff;
}

char *name_fold(const char *path)
{
    /* The letters that fold to several ASCII ones: the sharp s, and ligatures from U+FB00 on. */
    enum { SHARP_S = 0xdf, FIRST_LIGATURE = 0xfb00 };
    static const char *const ligatures[] = {"ff", "fi", "fl", "ffi", "ffl", "st", "st"};
    struct buffer folded = {0};
    locale_t unicode = NULL;
    for (size_t offset = 0, length = strlen(path); offset < length;) {
        uint32_t letter = 0;
        size_t size = text_decode_utf8(path + offset, length - offset, &letter);
        if (size > 1 && unicode == NULL) {
            unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
        }
        if (size > 1 && unicode != NULL) {
            letter = towlower_l(towupper_l(letter, unicode), unicode);
        }
        if (size <= 1) {
            buffer_append(&folded, path + offset, 1);
        } else if (letter == SHARP_S) {
            buffer_append_text(&folded, "ss");
        } else if (letter - FIRST_LIGATURE < ARRAY_LENGTH(ligatures)) {
            buffer_append_text(&folded, ligatures[letter - FIRST_LIGATURE]);
        } else if (!is_ignorable(letter)) {
            text_append_utf8(&folded, letter);
        }
        offset += size > 0 ? size : 1;
    }
    if (unicode != NULL) {
        freelocale(unicode);
    }
    return text_lower(buffer_steal(&folded));
}

static bool is_git(const char *name, size_t length)
{
    AUTO_BUFFER struct buffer plain = {0};
    buffer_append(&plain, name, length);
    /* NTFS drops a stream's name, then final dots and spaces, and has a short name for it too. */
    buffer_truncate(&plain, strcspn(buffer_text(&plain), ":"));
    while (plain.length > 0 && strchr(". ", plain.data[plain.length - 1]) != NULL) {
        buffer_truncate(&plain, plain.length - 1);
    }
    return strcasecmp(buffer_text(&plain), ".git") == 0 ||
           strcasecmp(buffer_text(&plain), "git~1") == 0;
}

bool name_is_git(const char *path)
{
    AUTO_FREE char *folded = name_fold(path);
    for (const char *name = folded;;) {
        size_t length = strcspn(name, "/\\");
        if (is_git(name, length)) {
            return true;
        }
        if (name[length] == '\0') {
            return false;
        }
        name += length + 1;
    }
}

/*
 * A pattern that ends in a slash names a directory at any depth. The rest match a base name. A HEAD
 * can make its directory a bare repository, whose config git obeys.
 */
static const struct {
    const char *reason;
    const char *patterns;
} runners[] = {
    {"runs in CI", ".github/workflows/ .github/actions/ .gitea/ .forgejo/ .gitlab/ .circleci/ "
                   ".buildkite/ .ci/ .woodpecker* .gitlab-ci.yml .travis.yml .drone.yml "
                   "Jenkinsfile* azure-pipelines.yml bitbucket-pipelines.yml action.y*ml"},
    {"runs from git", ".githooks/ .husky/ .pre-commit-config.yaml lefthook.y*ml .lintstagedrc* "
                      ".gitattributes .gitmodules .lfsconfig *.gitconfig HEAD"},
    {"runs from a shell or an editor",
     ".envrc .vscode/ .idea/ .devcontainer/ .zed/ .dir-locals.el .exrc .nvim.lua .gdbinit "
     "mise.toml .mise.toml .tool-versions"},
    {"steers other agents", ".claude/ .codex/ .cursor/ .gemini/ .mcp.json AGENTS.md CLAUDE.md"},
    {"runs in a build or an install",
     "Makefile* GNUmakefile *.mk justfile Taskfile.y*ml meson.build *.wrap CMakeLists.txt *.cmake "
     "configure configure.ac BUILD *.bazel *.bzl *.nix Dockerfile* Containerfile *compose.y*ml "
     "package.json package-lock.json yarn.lock pnpm-lock.yaml .npmrc .yarnrc* .yarn/ .pnpmfile.cjs "
     "*.config.js *.config.[cm]js *.config.ts setup.py setup.cfg pyproject.toml requirements*.txt "
     "tox.ini noxfile.py conftest.py sitecustomize.py *.pth Cargo.toml build.rs .cargo/ go.mod "
     "pom.xml .mvn/ mvnw *.gradle *.gradle.kts gradlew gradle/ Gemfile Rakefile *.gemspec "
     "composer.json *.csproj build.zig *.tf"},
    {"is a script", "*.sh *.bash *.zsh *.ps1 *.bat *.cmd"},
};

static bool matches(const char *pattern, const char *path)
{
    if (!text_ends_with(pattern, "/")) {
        return fnmatch(pattern, path_base(path), FNM_CASEFOLD) == 0;
    }
    AUTO_FREE char *wanted = xasprintf("/%s", pattern);
    AUTO_FREE char *whole = xasprintf("/%s/", path);
    return strcasestr(whole, wanted) != NULL;
}

const char *name_runs_later(const char *path)
{
    for (size_t row = 0; row < ARRAY_LENGTH(runners); row++) {
        AUTO_STRINGS struct strings patterns = {0};
        strings_split(&patterns, runners[row].patterns, strlen(runners[row].patterns), ' ');
        for (size_t index = 0; index < patterns.count; index++) {
            if (matches(patterns.items[index], path)) {
                return runners[row].reason;
            }
        }
    }
    return NULL;
}
