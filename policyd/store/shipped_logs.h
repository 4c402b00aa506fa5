/* The logs that devices have shipped, as packed pieces under the number of their seal. */
#pragma once

#include "common/evidence/chain.h"
#include "policyd/store/database.h"

enum shipped_state { SHIPPED_ABSENT, SHIPPED_PARTIAL, SHIPPED_COMPLETE, SHIPPED_EXPIRED };

struct shipped_log {
    int64_t seal;
    enum shipped_state state;
    int64_t size;       /* Of the whole log, unpacked. */
    int64_t pieces;     /* How many are stored. */
    struct chain chain; /* Of the whole lines in those. */
    int64_t checked;    /* The size of those lines. */
};

/* As the API spells it; NULL for SHIPPED_ABSENT. */
const char *shipped_state_name(enum shipped_state state);

/* Gives {number, envelope} for a device's seal, or NULL. */
int store_seal_by_digest(struct database *database, const char *device, const char *digest,
                         cJSON **seal, struct error *error);

/* A seal with nothing shipped gives an empty log, SHIPPED_ABSENT. */
int store_find_log(struct database *database, int64_t seal, struct shipped_log *log,
                   struct error *error);

/* Call these in a transaction. `log` already counts the piece, which began after `lines_before`. */
int store_add_piece(struct database *database, const struct shipped_log *log, int64_t lines_before,
                    const char *packed, struct error *error);
int store_discard_log(struct database *database, int64_t seal, struct error *error);

/* Each gives a stored piece: as a heap string, or unpacked at the end of `out`. */
int store_packed_piece(struct database *database, const struct shipped_log *log, int64_t piece,
                       char **packed, struct error *error);
int store_read_piece(struct database *database, const struct shipped_log *log, int64_t piece,
                     struct buffer *out, struct error *error);

/* The piece in which a log's first `lines` lines end, and how many end before it. */
int store_locate_line(struct database *database, int64_t seal, int64_t lines, int64_t *piece,
                      int64_t *lines_before, struct error *error);

/* Counts the logs that have pieces and last got one before a time. */
int store_count_logs(struct database *database, int64_t before_ms, int64_t *count,
                     struct error *error);

/* Expires some of those, in one short transaction. Returns 0 once there are none, and else 1. */
int store_expire_logs(struct database *database, int64_t before_ms, struct error *error);
