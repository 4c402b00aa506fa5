#include "agentd/session/workspace/credential_names.h"

#include "agentd/session/workspace/package_settings.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

/* Lists have a space on each side of each word, and are in lower case. */
static const char credential_files[] =
    " .envrc .flaskenv .netrc _netrc .git-credentials .pgpass .my.cnf .htpasswd .s3cfg .boto "
    ".pypirc .terraformrc terraform.rc .vault-token .vault_pass .vault-pass .dockercfg .token "
    ".dockerconfigjson .sentryclirc .dev.vars credentials .credentials kubeconfig "
    "id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk "
    "auth.json auth.toml token.json token.txt local.settings.json wp-config.php key.properties "
    "keystore.properties sentry.properties mise.local.toml .mise.local.toml rclone.conf "
    "credentials.tfrc.json application_default_credentials.json serviceaccountkey.json ";

static const char credential_extensions[] =
    " env tfstate tfvars tfplan ppk p8 p12 pfx jks keystore kdbx keytab ovpn kubeconfig "
    "secret secrets ";

/* Tried only on names that hold one of the words, since most names hold none. */
static const struct {
    const char *word;
    const char *glob;
} credential_globs[] = {
    {".env", ".env[._-]*"},
    {".env", ".envrc[._-]*"},
    {".env", "*.env.local"},
    {".dev.vars", ".dev.vars.*"},
    {".tf", "*.tfstate.*"},
    {".tf", "*.tfvars.json"},
    {"vault", "*vault[_-]pass*.txt"},
    {"secret", "client_secret*.json"},
    {"account", "*service[_-]account*.json"},
};

/* A file such as secrets.yaml or aws-credentials.json has one word of each of these. */
static const char credential_words[] = " secret secrets credentials creds passwords ";
static const char data_extensions[] = " json yaml yml toml ini cfg conf properties txt csv xml ";

static const char template_words[] = " example sample template tmpl tpl dist defaults schema ";
static const char public_files[] = " go.env debug.keystore .gitkeep .gitignore readme readme.md ";
static const char public_words[] = " truststore cacerts ";

/* What editors and people add to the name of a copy. */
static const char *const backup_endings[] = {"~",    "#",       ".swp", ".swo",  ".save",
                                             ".bak", ".backup", ".old", ".orig", " copy"};

static const char translation_directories[] = " locales locale i18n lang translations ";

static const char build_extensions[] =
    " o obj lo d a so dll rlib rmeta class jar pyc wasm gch pch gcda gcno map "
    "png jpg jpeg gif webp ico svg woff woff2 ttf mp3 mp4 wav zip gz xz zst npy parquet ";

static bool is_listed(const char *list, const char *word, size_t length)
{
    char spaced[NAME_MAX + 3] = " ";
    memcpy(spaced + 1, word, length);
    spaced[length + 1] = ' ';
    return memchr(word, ' ', length) == NULL && strstr(list, spaced) != NULL;
}

static bool has_word(const char *name, const char *list)
{
    for (const char *word = name; *word != '\0'; word += *word != '\0') {
        size_t length = strcspn(word, "._- ");
        if (is_listed(list, word, length)) {
            return true;
        }
        word += length;
    }
    return false;
}

static bool is_credential(const char *name, const char *extension)
{
    for (size_t index = 0; index < ARRAY_LENGTH(credential_globs); index++) {
        if (strstr(name, credential_globs[index].word) != NULL &&
            fnmatch(credential_globs[index].glob, name, 0) == 0) {
            return true;
        }
    }
    return is_listed(credential_files, name, strlen(name)) ||
           is_listed(credential_extensions, extension, strlen(extension)) ||
           (is_listed(data_extensions, extension, strlen(extension)) &&
            has_word(name, credential_words));
}

/* In lower case, and with a backup's name changed to that of its original. */
static char *plain_path(const char *given)
{
    const char *name = path_base(given);
    char *path = xasprintf("%.*s%.*s", (int)(name - given), given, NAME_MAX, name + (*name == '#'));
    text_lower(path);
    for (size_t index = 0; index < ARRAY_LENGTH(backup_endings); index++) {
        if (text_ends_with(path, backup_endings[index])) {
            path[strlen(path) - strlen(backup_endings[index])] = '\0';
        }
    }
    return path;
}

/* The texts of a sign-in page, as in locales/en/auth.json. */
static bool is_translation(const char *path, const char *extension)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, path, strlen(path), '/');
    for (size_t index = names.count > 3 ? names.count - 3 : 0; index + 1 < names.count; index++) {
        const char *name = names.items[index];
        if (is_listed(translation_directories, name, strnlen(name, NAME_MAX))) {
            return is_listed(data_extensions, extension, strlen(extension));
        }
    }
    return false;
}

enum credential_name credential_name_of(const char *path, bool among_credentials)
{
    AUTO_FREE char *plain = plain_path(path);
    const char *name = path_base(plain);
    const char *dot = strrchr(name, '.');
    const char *extension = dot != NULL ? dot + 1 : "";
    enum credential_name kind = NAME_OF_ANYTHING;
    if (among_credentials || is_credential(name, extension) ||
        (text_equal(name, "config.json") && strstr(path, ".docker/config.json") != NULL)) {
        kind = NAME_OF_CREDENTIALS;
    } else if (is_listed(build_extensions, extension, strlen(extension))) {
        return NAME_OF_BUILD_OUTPUT;
    } else if (text_equal(extension, "pem") || text_equal(extension, "key")) {
        kind = NAME_OF_KEY;
    } else if (package_settings_are_named(plain)) {
        return NAME_OF_SETTINGS;
    }
    bool is_ordinary = kind == NAME_OF_ANYTHING || has_word(name, template_words) ||
                       has_word(name, public_words) || text_equal(extension, "pub") ||
                       is_listed(public_files, name, strlen(name)) ||
                       is_translation(plain, extension);
    return is_ordinary ? NAME_OF_ANYTHING : kind;
}

/* A directory called "secrets" can be source code, unless git ignores that very directory. */
bool credential_directory_is_named(const char *name, bool is_ignored)
{
    size_t length = strnlen(name, NAME_MAX);
    return is_listed(" .aws .ssh .gnupg .kube .gcloud .secrets ", name, length) ||
           (is_ignored && is_listed(" secrets credentials ", name, length));
}

enum credential_name credential_name_in_tree(const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, path, strlen(path), '/');
    bool among_credentials = false;
    for (size_t index = 0; index + 1 < names.count; index++) {
        among_credentials |= credential_directory_is_named(names.items[index], false);
    }
    return credential_name_of(path, among_credentials);
}
