#include "common/evidence/chain.h"

#include <string.h>

enum { HASH_DIGITS = SHA256_HEX_SIZE - 1 };

void chain_init(struct chain *chain)
{
    *chain = (struct chain){0};
    memset(chain->head, '0', HASH_DIGITS);
}

/* This runs once for every line verified, where snprintf would cost as much as the hash. */
size_t chain_opening(const struct chain *chain, char opening[CHAIN_OPENING_SIZE])
{
    static const char before_count[] = "{\"seq\":";
    static const char before_head[] = ",\"prev\":\"";
    static const char after_head[] = "\",";
    char digits[20];
    size_t first = sizeof(digits);
    uint64_t rest = (uint64_t)chain->count;
    do {
        digits[--first] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);

    char *end = mempcpy(opening, before_count, sizeof(before_count) - 1);
    end = mempcpy(end, digits + first, sizeof(digits) - first);
    end = mempcpy(end, before_head, sizeof(before_head) - 1);
    end = mempcpy(end, chain->head, HASH_DIGITS);
    end = mempcpy(end, after_head, sizeof(after_head));
    return (size_t)(end - opening) - 1;
}

int chain_extend(struct chain *chain, const cJSON *event, const char *time, struct buffer *line,
                 struct error *error)
{
    static const char *const assigned[] = {"seq", "prev", "ts"};
    const char *type = NULL;
    if (json_need_string(event, "type", &type, error) < 0) {
        return error_wrap(error, "malformed event");
    }
    for (size_t index = 0; index < ARRAY_LENGTH(assigned); index++) {
        if (json_get(event, assigned[index]) != NULL) {
            return error_set(error, "an event may not set \"%s\"", assigned[index]);
        }
    }
    char opening[CHAIN_OPENING_SIZE];
    chain_opening(chain, opening);
    AUTO_FREE char *fields = json_print(event);
    buffer_truncate(line, 0);
    buffer_printf(line, "%s\"ts\":\"%s\",%s\n", opening, time, fields + 1);
    if (line->length > CHAIN_LINE_LIMIT) {
        return error_set(error, "an event of %zu bytes is over the log's limit of %d a line",
                         line->length, CHAIN_LINE_LIMIT);
    }
    if (json_validate(line->data, line->length, error) < 0) {
        return error_wrap(error, "malformed event");
    }
    sha256_hex(line->data, line->length - 1, chain->head);
    chain->count++;
    return 0;
}
