#include "policyd/store/shipped_logs.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/evidence/piece.h"

#include <inttypes.h>

#define DUE "FROM shipped_logs WHERE pieces > 0 AND touched_ms < $1"

enum { PIECES_AT_ONCE = 32 };

const char *shipped_state_name(enum shipped_state state)
{
    static const char *const names[] = {NULL, "partial", "complete", "expired"};
    return names[state];
}

int store_seal_by_digest(struct database *database, const char *device, const char *digest,
                         cJSON **seal, struct error *error)
{
    return database_row(database,
                        "SELECT number, envelope FROM seals WHERE device = $1 AND sha256 = $2",
                        SQL_VALUES(SQL_TEXT(device), SQL_TEXT(digest)), seal, error);
}

int store_find_log(struct database *database, int64_t seal, struct shipped_log *log,
                   struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database,
                     "SELECT state, size, pieces, line_count, head, checked FROM shipped_logs"
                     " WHERE seal = $1",
                     SQL_VALUES(SQL_INTEGER(seal)), &row, error) < 0) {
        return -1;
    }
    *log = (struct shipped_log){
        .seal = seal,
        .size = json_integer(row, "size", 0),
        .pieces = json_integer(row, "pieces", 0),
        .checked = json_integer(row, "checked", 0),
    };
    chain_init(&log->chain);
    if (row != NULL) {
        log->chain.count = json_integer(row, "line_count", 0);
        text_copy(log->chain.head, sizeof(log->chain.head), json_string_or(row, "head", ""));
    }
    for (enum shipped_state state = SHIPPED_PARTIAL; state <= SHIPPED_EXPIRED; state++) {
        if (text_equal(json_string(row, "state"), shipped_state_name(state))) {
            log->state = state;
        }
    }
    return 0;
}

int store_add_piece(struct database *database, const struct shipped_log *log, int64_t lines_before,
                    const char *packed, struct error *error)
{
    if (database_run(database,
                     "INSERT INTO shipped_pieces (seal, piece, lines_before, content)"
                     " VALUES ($1, $2, $3, $4)",
                     SQL_VALUES(SQL_INTEGER(log->seal), SQL_INTEGER(log->pieces - 1),
                                SQL_INTEGER(lines_before), SQL_TEXT(packed)),
                     error) < 0) {
        return -1;
    }
    return database_run(
        database,
        "INSERT INTO shipped_logs (seal, state, size, pieces, line_count, head, checked, "
        "touched_ms)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (seal) DO UPDATE SET state = $2,"
        " pieces = $4, line_count = $5, head = $6, checked = $7, touched_ms = $8",
        SQL_VALUES(SQL_INTEGER(log->seal), SQL_TEXT(shipped_state_name(log->state)),
                   SQL_INTEGER(log->size), SQL_INTEGER(log->pieces), SQL_INTEGER(log->chain.count),
                   SQL_TEXT(log->chain.head), SQL_INTEGER(log->checked),
                   SQL_INTEGER(clock_now_ms())),
        error);
}

static int delete_pieces(struct database *database, int64_t seal, int64_t first,
                         struct error *error)
{
    return database_run(database, "DELETE FROM shipped_pieces WHERE seal = $1 AND piece >= $2",
                        SQL_VALUES(SQL_INTEGER(seal), SQL_INTEGER(first)), error);
}

int store_discard_log(struct database *database, int64_t seal, struct error *error)
{
    if (delete_pieces(database, seal, 0, error) < 0) {
        return -1;
    }
    return database_run(database, "DELETE FROM shipped_logs WHERE seal = $1",
                        SQL_VALUES(SQL_INTEGER(seal)), error);
}

int store_packed_piece(struct database *database, const struct shipped_log *log, int64_t piece,
                       char **packed, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT content FROM shipped_pieces WHERE seal = $1 AND piece = $2",
                     SQL_VALUES(SQL_INTEGER(log->seal), SQL_INTEGER(piece)), &row, error) < 0) {
        return -1;
    }
    if (row == NULL) {
        return error_set(error, "piece %" PRId64 " of the log of seal %" PRId64 " is missing",
                         piece, log->seal);
    }
    *packed = xstrdup(json_string_or(row, "content", ""));
    return 0;
}

int store_read_piece(struct database *database, const struct shipped_log *log, int64_t piece,
                     struct buffer *out, struct error *error)
{
    AUTO_FREE char *packed = NULL;
    if (store_packed_piece(database, log, piece, &packed, error) < 0) {
        return -1;
    }
    return piece_unpack(packed, piece_length(log->size, piece), out, error);
}

int store_locate_line(struct database *database, int64_t seal, int64_t lines, int64_t *piece,
                      int64_t *lines_before, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database,
                     "SELECT piece, lines_before FROM shipped_pieces WHERE seal = $1"
                     " AND lines_before < $2 ORDER BY piece DESC LIMIT 1",
                     SQL_VALUES(SQL_INTEGER(seal), SQL_INTEGER(lines)), &row, error) < 0) {
        return -1;
    }
    *piece = json_integer(row, "piece", 0);
    *lines_before = json_integer(row, "lines_before", 0);
    return 0;
}

int store_count_logs(struct database *database, int64_t before_ms, int64_t *count,
                     struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT COUNT(*) AS logs " DUE, SQL_VALUES(SQL_INTEGER(before_ms)),
                     &row, error) < 0) {
        return -1;
    }
    *count = json_integer(row, "logs", 0);
    return 0;
}

static int find_due(struct database *database, int64_t before_ms, cJSON **row, struct error *error)
{
    return database_row(database, "SELECT seal, pieces " DUE " ORDER BY touched_ms LIMIT 1",
                        SQL_VALUES(SQL_INTEGER(before_ms)), row, error);
}

/* A log that is too large for one turn stays due, even if the retention is then made longer. */
static int expire_some(struct database *database, int64_t before_ms, struct error *error)
{
    for (int64_t allowance = PIECES_AT_ONCE; allowance > 0;) {
        AUTO_JSON cJSON *row = NULL;
        if (find_due(database, before_ms, &row, error) < 0) {
            return -1;
        }
        if (row == NULL) {
            break;
        }
        int64_t seal = json_integer(row, "seal", 0);
        int64_t pieces = json_integer(row, "pieces", 0);
        int64_t left = pieces > allowance ? pieces - allowance : 0;
        allowance -= pieces - left;
        if (delete_pieces(database, seal, left, error) < 0 ||
            database_run(database,
                         "UPDATE shipped_logs SET state = 'expired', touched_ms = -1, pieces = $2"
                         " WHERE seal = $1",
                         SQL_VALUES(SQL_INTEGER(seal), SQL_INTEGER(left)), error) < 0) {
            return -1;
        }
    }
    return 0;
}

int store_expire_logs(struct database *database, int64_t before_ms, struct error *error)
{
    AUTO_JSON cJSON *any = NULL;
    if (find_due(database, before_ms, &any, error) < 0) {
        return -1;
    }
    if (any == NULL) {
        return 0;
    }
    if (database_begin(database, error) < 0 ||
        database_end(database, expire_some(database, before_ms, error), error) < 0) {
        return -1;
    }
    return 1;
}
