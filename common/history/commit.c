#include "common/history/commit.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/crypto/ssh.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_TEXT = 256, LONGEST_AUTHOR = 1024 };

bool commit_author_is_valid(const char *text)
{
    static const char form[] = "^[^<>\n]+ <[^<>\n]*> (0|[1-9][0-9]{0,17}) [+-][0-9]{4}$";
    regex_t compiled;
    if (text == NULL || strlen(text) > LONGEST_AUTHOR ||
        regcomp(&compiled, form, REG_EXTENDED | REG_NOSUB) != 0) {
        return false;
    }
    bool matches = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}

int object_name(const char *type, const struct buffer *object, size_t digits,
                char id[OBJECT_ID_SIZE], struct error *error)
{
    bool uses_sha1 = digits == SHA1_DIGITS;
    AUTO_BUFFER struct buffer framed = {0};
    buffer_printf(&framed, "%s %zu", type, object->length);
    buffer_append_byte(&framed, '\0');
    buffer_append(&framed, object->data, object->length);
    uint8_t digest[SHA256_SIZE];
    unsigned size = 0;
    if (EVP_Digest(framed.data, framed.length, digest, &size, uses_sha1 ? EVP_sha1() : EVP_sha256(),
                   NULL) != 1) {
        return error_set(error, "OpenSSL cannot compute the id of a %s", type);
    }
    hex_encode(digest, size, id);
    return 0;
}

/* The signature covers the object without it. A header's further lines start with a space. */
static int append_signature(struct buffer *headers, const char *name, const char *message,
                            const struct signer *signer, struct error *error)
{
    AUTO_FREE char *plain = xasprintf("%s\n%s", headers->data, message);
    AUTO_BUFFER struct buffer signature = {0};
    AUTO_STRINGS struct strings lines = {0};
    if (ssh_sign(signer, "git", plain, strlen(plain), &signature, error) < 0) {
        return error_wrap(error, "cannot sign a commit");
    }
    strings_split(&lines, signature.data, signature.length, '\n');
    AUTO_FREE char *value = strings_join(&lines, "\n ");
    buffer_printf(headers, "%s %s\n", name, value);
    return 0;
}

int commit_compose(const struct commit_draft *draft, const struct signer *signer,
                   struct buffer *object, char id[OBJECT_ID_SIZE], struct error *error)
{
    bool uses_sha1 = strlen(draft->tree) == SHA1_DIGITS;
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "tree %s\n", draft->tree);
    for (size_t index = 0; draft->parents != NULL && index < draft->parents->count; index++) {
        buffer_printf(&text, "parent %s\n", draft->parents->items[index]);
    }
    AUTO_FREE char *committer =
        xasprintf("%s %" PRId64 " +0000", draft->committer, draft->time_ms / 1000);
    buffer_printf(&text, "author %s\ncommitter %s\n",
                  draft->author != NULL ? draft->author : committer, committer);
    if (signer != NULL && append_signature(&text, uses_sha1 ? "gpgsig" : "gpgsig-sha256",
                                           draft->message, signer, error) < 0) {
        return -1;
    }
    buffer_printf(&text, "\n%s", draft->message);
    if (object_name("commit", &text, strlen(draft->tree), id, error) < 0) {
        return -1;
    }
    buffer_append(object, text.data, text.length);
    return 0;
}

/* Gives the next line, or NULL at the end. A NUL would hide the rest of it, so it is replaced. */
static char *take_line(const char **cursor, const char *end)
{
    if (*cursor >= end) {
        return NULL;
    }
    const char *newline = memchr(*cursor, '\n', (size_t)(end - *cursor));
    size_t length = (size_t)((newline != NULL ? newline : end) - *cursor);
    char *line = xmalloc(length + 1);
    for (size_t index = 0; index < length; index++) {
        line[index] = (*cursor)[index] != '\0' ? (*cursor)[index] : '?';
    }
    *cursor = newline != NULL ? newline + 1 : end;
    return line;
}

const char *claim_sealer(const struct claim *claim)
{
    return claim->applied_in != NULL ? claim->applied_in : claim->session;
}

static void claim_finish(struct claim *claim)
{
    free(claim->session);
    free(claim->applied_in);
    free(claim->approver);
    *claim = (struct claim){0};
}

static bool is_same(const char *left, const char *right)
{
    return left == right || text_equal(left, right);
}

static char *copy_or_null(const char *text)
{
    return text != NULL ? xstrdup(text) : NULL;
}

static void add_claim(struct commit *commit, const struct claim *claim)
{
    if (claim->session == NULL && claim->applied_in == NULL) {
        return;
    }
    for (size_t index = 0; index < commit->claim_count; index++) {
        const struct claim *known = &commit->claims[index];
        if (is_same(known->session, claim->session) && is_same(known->approver, claim->approver) &&
            is_same(known->applied_in, claim->applied_in)) {
            return;
        }
    }
    if (commit->claim_count == COMMIT_MAX_CLAIMS) {
        commit->has_more_claims = true;
        return;
    }
    *ARRAY_PUSH(commit->claims, commit->claim_count) = (struct claim){
        copy_or_null(claim->session),
        copy_or_null(claim->applied_in),
        copy_or_null(claim->approver),
    };
}

/* A trailer that repeats within a paragraph makes a further claim. */
static void read_trailer(struct commit *commit, struct claim *open, char *line)
{
    char *colon = strchr(line, ':');
    if (colon == NULL) {
        return;
    }
    *colon = '\0';
    const char *name = text_trim(line);
    char **field = NULL;
    if (strcasecmp(name, TRAILER_SESSION) == 0) {
        field = &open->session;
    } else if (strcasecmp(name, TRAILER_APPLIED_IN) == 0) {
        field = &open->applied_in;
    } else if (strcasecmp(name, TRAILER_APPROVER) == 0) {
        field = &open->approver;
    } else {
        return;
    }
    if (*field != NULL) {
        add_claim(commit, open);
        free(*field);
    }
    *field = xstrndup(text_trim(colon + 1), LONGEST_TEXT);
}

static void read_message(struct commit *commit, const char *cursor, const char *end)
{
    CLEANUP(claim_finish) struct claim open = {0};
    while (cursor < end) {
        AUTO_FREE char *line = take_line(&cursor, end);
        if (text_trim(line)[0] == '\0') {
            add_claim(commit, &open);
            claim_finish(&open);
        } else if (commit->subject == NULL) {
            commit->subject = xstrndup(line, LONGEST_TEXT);
        }
        read_trailer(commit, &open, line);
    }
    add_claim(commit, &open);
    if (commit->subject == NULL) {
        commit->subject = xstrdup("");
    }
}

/* Git takes the tree from the first line alone, and parents only from the lines right after it. */
static bool take_id(const char **cursor, const char *end, const char *prefix,
                    char id[OBJECT_ID_SIZE])
{
    const char *rest = *cursor;
    AUTO_FREE char *line = take_line(&rest, end);
    if (line == NULL || !text_starts_with(line, prefix)) {
        return false;
    }
    *cursor = rest;
    text_copy(id, OBJECT_ID_SIZE, line + strlen(prefix));
    for (char *digit = id; *digit != '\0'; digit++) {
        *digit = *digit >= 'A' && *digit <= 'F' ? (char)(*digit - 'A' + 'a') : *digit;
    }
    return true;
}

int commit_parse(const char *id, const char *object, size_t length, struct commit *commit,
                 struct error *error)
{
    const char *cursor = object;
    const char *end = object + length;
    text_copy(commit->id, sizeof(commit->id), id);
    sha256_hex(object, length, commit->sha256);
    if (!take_id(&cursor, end, "tree ", commit->tree) || !object_id_is_valid(commit->tree)) {
        return error_set(error, "commit %s names no tree", id);
    }
    char parent[OBJECT_ID_SIZE];
    while (take_id(&cursor, end, "parent ", parent)) {
        if (!object_id_is_valid(parent)) {
            return error_set(error, "commit %s names a malformed parent", id);
        }
        strings_add(&commit->parents, parent);
    }
    const char *gap = memmem(object, length, "\n\n", 2);
    read_message(commit, gap != NULL ? gap + 2 : end, end);
    return 0;
}

void commit_finish(struct commit *commit)
{
    for (size_t index = 0; index < commit->claim_count; index++) {
        claim_finish(&commit->claims[index]);
    }
    free(commit->claims);
    free(commit->subject);
    strings_finish(&commit->parents);
    *commit = (struct commit){0};
}
