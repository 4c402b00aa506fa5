#include "policyd/log/log_writer.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "policyd/log/log_reader.h"
#include "policyd/store/alert_checks.h"
#include "policyd/store/log_entries.h"
#include "policyd/store/releases.h"

#include <string.h>

enum { ROWS_AT_ONCE = 1000 };

struct log_writer {
    struct database *database;
    struct merkle_edge edge;
    int64_t release; /* The last that was looked up, and its digest; "" if the store lacks it. */
    char release_sha256[SHA256_HEX_SIZE];
};

static int find_release(struct log_writer *writer, int64_t number, struct error *error)
{
    AUTO_JSON cJSON *release = NULL;
    if (number == writer->release) {
        return 0;
    }
    if (store_find_release(writer->database, number, &release, error) < 0) {
        return -1;
    }
    const char *text = json_string(release, "content");
    writer->release = number;
    writer->release_sha256[0] = '\0';
    if (text != NULL) {
        sha256_hex(text, strlen(text), writer->release_sha256);
    }
    return 0;
}

/*
 * A seal's entry names the very release and invite that the server has. So a key that has since
 * been retired cannot sign others for a verifier to take in their place.
 */
static int describe(struct log_writer *writer, enum entry_kind kind, const cJSON *row,
                    cJSON *fields, struct error *error)
{
    static const char *const copied[] = {"device", "invite", "session", "sha256"};
    if (kind == ENTRY_ROOT || kind == ENTRY_RELEASE) {
        json_set_integer(fields, "number", json_integer(row, "reference", 0));
    }
    for (size_t index = 0; index < ARRAY_LENGTH(copied); index++) {
        const char *value = json_string(row, copied[index]);
        if (value != NULL) {
            json_set_string(fields, copied[index], value);
        }
    }
    const char *content = json_string(row, "content");
    if (content != NULL) {
        char digest[SHA256_HEX_SIZE];
        sha256_hex(content, strlen(content), digest);
        json_set_string(fields, "sha256", digest);
    }
    if (kind == ENTRY_SEAL) {
        if (find_release(writer, json_integer(row, "release_number", 0), error) < 0) {
            return -1;
        }
        const char *digest = writer->release_sha256;
        json_set_integer(fields, "release", writer->release);
        json_set_string(fields, "release_sha256", digest[0] != '\0' ? digest : NULL);
    }
    return 0;
}

static int append(struct log_writer *writer, enum entry_kind kind, const cJSON *row,
                  struct error *error)
{
    AUTO_JSON cJSON *fields = entry_create(kind, json_integer(row, "time_ms", clock_now_ms()));
    if (describe(writer, kind, row, fields, error) < 0) {
        return -1;
    }
    AUTO_FREE char *content = json_print(fields);
    struct merkle_hash leaf = merkle_leaf(content);
    struct merkle_hash completed[MERKLE_LEVELS];
    char hashes[2 * sizeof(completed) + 1];
    struct stored_entry entry = {writer->edge.size, kind, json_integer(row, "reference", 0),
                                 content, hashes};
    hex_encode(completed, merkle_append(&writer->edge, &leaf, completed) * sizeof(leaf), hashes);
    return store_add_entry(writer->database, &entry, error);
}

static int append_rows(struct database *database, enum entry_kind kind, const cJSON *rows,
                       struct error *error)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    int64_t size = 0;
    if (store_log_size(database, &size, error) < 0 ||
        log_reader_open_unsigned(database, size, &reader, error) < 0) {
        return -1;
    }
    struct log_writer writer = {.database = database, .edge = reader.tree.edge};
    int64_t first = json_integer(rows->child, "reference", 0);
    int64_t last = first;
    JSON_FOR (row, rows) {
        if (append(&writer, kind, row, error) < 0) {
            return -1;
        }
        last = json_integer(row, "reference", 0);
    }
    return kind == ENTRY_SEAL ? alert_check_seals(database, first, last, error) : 0;
}

int log_writer_catch_up(struct database *database, enum entry_kind last, struct error *error)
{
    for (enum entry_kind kind = ENTRY_ROOT; kind <= last; kind++) {
        for (int count = ROWS_AT_ONCE; count == ROWS_AT_ONCE;) {
            AUTO_JSON cJSON *rows = NULL;
            if (store_unlogged(database, kind, ROWS_AT_ONCE, &rows, error) < 0 ||
                (rows->child != NULL && append_rows(database, kind, rows, error) < 0)) {
                return -1;
            }
            count = cJSON_GetArraySize(rows);
        }
    }
    return 0;
}
