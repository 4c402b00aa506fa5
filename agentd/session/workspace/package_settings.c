#include "agentd/session/workspace/package_settings.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static const char *const settings_files[] = {
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "bunfig.toml",
    ".bunfig.toml",
    "pip.conf",
    "pip.ini",
    "uv.toml",
    "poetry.toml",
    "pdm.toml",
    ".condarc",
    ".cargo/config",
    ".cargo/config.toml",
    ".bundle/config",
    ".gemrc",
    "gradle.properties",
    "nuget.config",
    "settings.xml",
};

/* A setting is a credential if its name holds one of the first, or ends in one of the second. */
static const char *const credential_words[] = {"auth",       "token", "pass",  "secret",
                                               "credential", "user",  "cookie"};
static const char *const credential_endings[] = {"key", "keyfile", "pwd",      "otp",
                                                 "pat", "token",   "password", "ident"};

static const char *const registry_settings[] = {
    "registry", "index-url", "extra-index-url", "index",   "trusted-host", "url",       "name",
    "default",  "explicit",  "replace-with",    "GOPROXY", "GOPRIVATE",    "GONOSUMDB", "GONOPROXY",
};

static const char *const credential_elements[][2] = {
    {"<!--", "-->"},
    {"<servers>", "</servers>"},
    {"<proxies>", "</proxies>"},
    {"<properties>", "</properties>"},
    {"<packageSourceCredentials>", "</packageSourceCredentials>"},
    {"<clientCertificates>", "</clientCertificates>"},
    {"<apikeys>", "</apikeys>"},
    {"<config>", "</config>"},
};

static bool ends_with_any_case(const char *text, const char *ending)
{
    size_t length = strlen(text);
    return length >= strlen(ending) && strcasecmp(text + length - strlen(ending), ending) == 0;
}

bool package_settings_are_named(const char *path)
{
    for (size_t index = 0; index < ARRAY_LENGTH(settings_files); index++) {
        size_t before = strlen(path) - strlen(settings_files[index]);
        if (ends_with_any_case(path, settings_files[index]) &&
            (before == 0 || path[before - 1] == '/')) {
            return true;
        }
    }
    return false;
}

/*
 * Some registries take their token as a directory of the address. Anaconda, MyGet and packagecloud
 * announce it with the directory before. Returns how much of `path` to leave out.
 */
static size_t token_length(const char *path)
{
    enum { LEAST_LENGTH = 16 };
    bool is_announced = text_starts_with(path, "t/") || text_starts_with(path, "auth/") ||
                        text_starts_with(path, "priv/");
    const char *name = is_announced ? strchr(path, '/') + 1 : path;
    size_t length = strspn(name, LOWER UPPER DIGITS "_-");
    bool is_token =
        length >= LEAST_LENGTH && name[length] == '/' && strcspn(name, DIGITS) < length &&
        (is_announced || (strcspn(name, LOWER) < length && strcspn(name, UPPER) < length));
    return is_token ? (size_t)(name - path) + length + 1 : 0;
}

/* `rest` follows "://". A password may hold a slash, and a package's name may open with '@'. */
static void append_address(const char *rest, struct buffer *out)
{
    const char *host = rest;
    for (const char *at = strchr(rest, '@'); at != NULL; at = strchr(at + 1, '@')) {
        host = at == rest || at[-1] != '/' ? at + 1 : host;
    }
    AUTO_FREE char *address = xstrndup(host, strcspn(host, "?"));
    for (const char *name = address; *name != '\0';) {
        size_t length = strcspn(name, "/");
        size_t token = name != address ? token_length(name) : 0;
        length += name[length] == '/';
        buffer_append(out, name, token > 0 ? 0 : length);
        name += token > 0 ? token : length;
    }
}

bool package_settings_clean_urls(const char *text, struct buffer *out)
{
    size_t whole = out->length + strlen(text);
    for (const char *scheme = NULL; (scheme = strstr(text, "://")) != NULL;) {
        const char *rest = scheme + strlen("://");
        buffer_append(out, text, (size_t)(rest - text));
        /* An apostrophe may be part of a password. After that it closes a string. */
        const char *at = memrchr(rest, '@', strcspn(rest, " \t\n\"<>/"));
        const char *host = at != NULL ? at : rest;
        AUTO_FREE char *address =
            xstrndup(rest, (size_t)(host - rest) + strcspn(host, " \t\n\"'<>"));
        /* Go's list of proxies has commas and bars between its addresses. */
        char *next = strstr(address, "://");
        while (next != NULL && next > address && *next != ',' && *next != '|') {
            next--;
        }
        if (next != NULL && next > address) {
            *next = '\0';
        }
        append_address(address, out);
        text = rest + strlen(address);
    }
    buffer_append_text(out, text);
    return out->length != whole;
}

static bool has_credential_ending(const char *name)
{
    for (size_t index = 0; index < ARRAY_LENGTH(credential_endings); index++) {
        if (ends_with_any_case(name, credential_endings[index])) {
            return true;
        }
    }
    return false;
}

static bool is_credential_name(const char *name)
{
    for (size_t index = 0; index < ARRAY_LENGTH(credential_words); index++) {
        if (strcasestr(name, credential_words[index]) != NULL) {
            return true;
        }
    }
    return has_credential_ending(name);
}

/* Bundler names a login after its host, as in BUNDLE_GEMS__EXAMPLE__COM. */
static bool is_bundler_login(const char *line)
{
    static const char *const others[] = {"BUNDLE_MIRROR__", "BUNDLE_BUILD__", "BUNDLE_LOCAL__",
                                         "BUNDLE_PATH__", "BUNDLE_GEM__"};
    for (size_t index = 0; index < ARRAY_LENGTH(others); index++) {
        if (text_starts_with(line, others[index])) {
            return false;
        }
    }
    return text_starts_with(line, "BUNDLE_") && strstr(line, "__") != NULL;
}

/*
 * The name of the setting that a trimmed line makes, or NULL. Of "@scope:registry=" and
 * "//host/:_authToken=", it is the part after the colon.
 */
static char *setting_name(const char *line, const char **value)
{
    size_t length = strcspn(line, "= \t");
    if (line[length] == '\0' && !text_ends_with(line, ":")) {
        return NULL;
    }
    *value = line + length + strspn(line + length, "=: \t");
    while (length > 0 && strchr(":\"'", line[length - 1]) != NULL) {
        length--;
    }
    size_t start = length;
    while (start > 0 && strchr(":\"'", line[start - 1]) == NULL) {
        start--;
    }
    return xstrndup(line + start, length - start);
}

/* ${NPM_TOKEN} is how a granted secret reaches the tool, and is no secret itself. */
static bool is_variable(const char *value)
{
    value += strspn(value, "\"'");
    if (!text_starts_with(value, "${")) {
        return false;
    }
    const char *end = value + 2 + strspn(value + 2, LOWER UPPER DIGITS "_");
    return *end == '}' && end[1 + strspn(end + 1, "\"'")] == '\0';
}

/* Blanks the credentials in a table on one line: { url = "...", token = "..." }. */
static void append_table(const char *line, struct buffer *out)
{
    while (*line != '\0') {
        size_t length = strcspn(line, "{,");
        length += line[length] != '\0';
        buffer_append(out, line, length);
        line += length;
        AUTO_FREE char *name = xstrndup(line, strcspn(line, "=:{,"));
        const char *value = line + strlen(name);
        if ((*value != '=' && *value != ':') || !is_credential_name(text_trim(name))) {
            continue;
        }
        value += 1 + strspn(value + 1, " \t");
        buffer_append(out, line, (size_t)(value - line));
        buffer_append_text(out, "\"\"");
        line = *value == '"' || *value == '\'' ? strchrnul(value + 1, *value) : NULL;
        line = line != NULL ? line + (*line != '\0') : value + strcspn(value, ",}");
    }
}

enum line_kind {
    LINE_OF_LAYOUT, /* Blank, a heading, or what opens a nested table or closes a list. */
    LINE_OF_COMMENT,
    LINE_OF_REGISTRY,
    LINE_OF_SETTING,
    LINE_OF_CREDENTIAL,
    LINE_OF_LOGIN_SWITCH, /* Such as always-auth: no secret, but Yarn stops if it has no token. */
    LINE_OF_VALUE,        /* Which is understood only as the rest of the setting above. */
};

static enum line_kind classify(const char *line)
{
    if (line[0] == '#' || line[0] == ';') {
        return LINE_OF_COMMENT;
    }
    if (line[strspn(line, "-]},")] == '\0' || (line[0] == '[' && text_ends_with(line, "]"))) {
        return LINE_OF_LAYOUT;
    }
    const char *value = NULL;
    AUTO_FREE char *name = setting_name(line, &value);
    if (name == NULL) {
        return LINE_OF_VALUE;
    }
    if (is_credential_name(name) && (text_equal(value, "true") || text_equal(value, "false"))) {
        return strcasestr(name, "auth") != NULL ? LINE_OF_LOGIN_SWITCH : LINE_OF_SETTING;
    }
    /* With nothing after it, a name may be that of a scope or a host, such as auth0. */
    bool is_credential = *value == '\0' ? has_credential_ending(name) : is_credential_name(name);
    if (is_bundler_login(line) || (is_credential && !is_variable(value))) {
        return LINE_OF_CREDENTIAL;
    }
    return TEXT_IN_ARRAY(name, registry_settings) ? LINE_OF_REGISTRY : LINE_OF_SETTING;
}

struct filter {
    bool only_registries;
    bool has_registry;
    bool has_credential; /* Comments go too, since people leave old tokens in them. */
};

/* Returns whether the line stays. `above` is the kind of the setting that it is indented under. */
static bool keeps(struct filter *filter, const char *line, enum line_kind kind,
                  enum line_kind above)
{
    if (kind == LINE_OF_COMMENT) {
        filter->has_credential |= is_credential_name(line) || strchr(line, '@') != NULL;
        return false;
    }
    if (above == LINE_OF_CREDENTIAL || kind == LINE_OF_CREDENTIAL ||
        (kind == LINE_OF_VALUE && above == LINE_OF_LAYOUT)) {
        filter->has_credential = true;
        return false;
    }
    if (kind == LINE_OF_LOGIN_SWITCH) {
        return false;
    }
    filter->has_registry |= kind == LINE_OF_REGISTRY;
    return !filter->only_registries || kind == LINE_OF_REGISTRY || above == LINE_OF_REGISTRY ||
           (kind == LINE_OF_LAYOUT && (line[0] == '[' || above == LINE_OF_LAYOUT));
}

/* Takes a comment off the end of a trimmed line. */
static void cut_comment(struct filter *filter, char *line)
{
    for (char *at = line; *at != '\0'; at++) {
        char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        if (closing != NULL) {
            at = closing;
        } else if ((at[0] == ' ' || at[0] == '\t') && (at[1] == '#' || at[1] == ';')) {
            keeps(filter, at + 1, LINE_OF_COMMENT, LINE_OF_LAYOUT);
            *at = '\0';
            return;
        }
    }
}

static void filter_lines(struct filter *filter, const char *text, struct buffer *out)
{
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, strlen(text), '\n');
    enum line_kind setting = LINE_OF_LAYOUT;
    size_t setting_indent = 0;
    bool is_continued = false;
    for (size_t index = 0; index < lines.count; index++) {
        size_t indent = strspn(lines.items[index], " \t");
        char *line = text_trim(lines.items[index]);
        bool goes_on = text_ends_with(line, "\\");
        /* A password may open with a comment's sign. */
        if (classify(line) != LINE_OF_CREDENTIAL) {
            cut_comment(filter, line);
            line = text_trim(line);
        }
        enum line_kind kind = classify(line);
        bool is_below = is_continued || indent > setting_indent || line[0] == ']';
        enum line_kind above = is_below ? setting : LINE_OF_LAYOUT;
        if (keeps(filter, line, kind, above)) {
            AUTO_BUFFER struct buffer blanked = {0};
            append_table(line, &blanked);
            buffer_printf(out, "%*s", (int)indent, "");
            filter->has_credential |= package_settings_clean_urls(buffer_text(&blanked), out);
            filter->has_credential |= !text_equal(buffer_text(&blanked), line);
            buffer_append_byte(out, '\n');
        }
        is_continued = goes_on;
        if (kind != LINE_OF_COMMENT && kind != LINE_OF_VALUE && above != LINE_OF_CREDENTIAL &&
            line[0] != '\0') {
            setting = kind;
            setting_indent = indent;
        }
    }
}

static bool filter_elements(const char *text, struct buffer *out)
{
    AUTO_BUFFER struct buffer kept = {0};
    bool has_credential = false;
    for (const char *at = text; *at != '\0';) {
        const char *const *element = NULL;
        for (size_t index = 0; *at == '<' && index < ARRAY_LENGTH(credential_elements); index++) {
            const char *opening = credential_elements[index][0];
            element = strncasecmp(at, opening, strlen(opening)) == 0 ? credential_elements[index]
                                                                     : element;
        }
        if (element == NULL) {
            buffer_append_byte(&kept, *at++);
            continue;
        }
        const char *end = strcasestr(at, element[1]);
        AUTO_FREE char *inside = xstrndup(at, end != NULL ? (size_t)(end - at) : strlen(at));
        has_credential |= element != credential_elements[0] || is_credential_name(inside);
        at += strlen(inside) + (end != NULL ? strlen(element[1]) : 0);
    }
    return package_settings_clean_urls(buffer_text(&kept), out) || has_credential;
}

bool package_settings_filter(const char *path, const char *text, struct buffer *out)
{
    if (text[strspn(text, " \t\n")] == '<' || ends_with_any_case(path, ".xml")) {
        return filter_elements(text, out);
    }
    struct filter filter = {0};
    filter_lines(&filter, text, out);
    return filter.has_credential;
}

/* Maven stops at settings that are not XML, even if they are empty. */
static char *maven_mirrors(const char *text)
{
    AUTO_BUFFER struct buffer kept = {0};
    filter_elements(text, &kept);
    const char *start = strstr(buffer_text(&kept), "<mirrors>");
    const char *end = start != NULL ? strstr(start, "</mirrors>") : NULL;
    return end != NULL
               ? xasprintf("<settings>%.*s</mirrors></settings>\n", (int)(end - start), start)
               : xstrdup("<settings/>\n");
}

char *package_settings_read_registries(const char *path)
{
    struct filter filter = {.only_registries = true};
    struct error unreadable = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer kept = {0};
    if (file_read(path, PACKAGE_SETTINGS_MOST_BYTES, &text, &unreadable) < 0 ||
        text_normalise_saved(&text, &unreadable) < 0) {
        buffer_truncate(&text, 0);
    }
    if (text_ends_with(path, "/settings.xml")) {
        return maven_mirrors(buffer_text(&text));
    }
    filter_lines(&filter, buffer_text(&text), &kept);
    return xstrdup(filter.has_registry ? buffer_text(&kept) : "");
}
