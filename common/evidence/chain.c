#include "common/evidence/chain.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BEFORE_COUNT "{\"seq\":"
#define BEFORE_HEAD ",\"prev\":\""
#define AFTER_HEAD "\","

enum { HASH_DIGITS = SHA256_HEX_SIZE - 1, COUNT_DIGITS = 18 };

void chain_init(struct chain *chain)
{
    *chain = (struct chain){0};
    memset(chain->head, '0', HASH_DIGITS);
}

size_t chain_opening(const struct chain *chain, char opening[CHAIN_OPENING_SIZE])
{
    return (size_t)snprintf(opening, CHAIN_OPENING_SIZE,
                            BEFORE_COUNT "%" PRId64 BEFORE_HEAD "%s" AFTER_HEAD, chain->count,
                            chain->head);
}

/* This runs for every line verified, where writing the opening out would cost half a hash. */
bool chain_admits(const struct chain *chain, const char *text, size_t length)
{
    size_t fixed = strlen(BEFORE_COUNT BEFORE_HEAD AFTER_HEAD) + HASH_DIGITS;
    if (length <= fixed || memcmp(text, BEFORE_COUNT, strlen(BEFORE_COUNT)) != 0) {
        return false;
    }
    const char *count = text + strlen(BEFORE_COUNT);
    size_t room = length - fixed < COUNT_DIGITS ? length - fixed : COUNT_DIGITS;
    size_t digits = 0;
    int64_t number = 0;
    for (; digits < room && count[digits] >= '0' && count[digits] <= '9'; digits++) {
        number = number * 10 + (count[digits] - '0');
    }
    const char *head = count + digits + strlen(BEFORE_HEAD);
    return number == chain->count && (digits == 1 || (digits > 1 && count[0] != '0')) &&
           memcmp(count + digits, BEFORE_HEAD, strlen(BEFORE_HEAD)) == 0 &&
           memcmp(head, chain->head, HASH_DIGITS) == 0 &&
           memcmp(head + HASH_DIGITS, AFTER_HEAD, strlen(AFTER_HEAD)) == 0;
}

static char hex_digit(uint8_t value)
{
    return (char)(value + (value < 10 ? '0' : 'a' - 10));
}

/* hex_encode takes constant time, which a public hash does not need and every line would pay. */
void chain_advance(struct chain *chain, struct sha256_stream *hash)
{
    uint8_t digest[SHA256_SIZE];
    char head[HASH_DIGITS]; /* Apart from the chain, so that the compiler does many at once. */
    sha256_stream_take(hash, digest);
    for (size_t index = 0; index < sizeof(digest); index++) {
        head[2 * index] = hex_digit(digest[index] >> 4);
        head[2 * index + 1] = hex_digit(digest[index] & 0xF);
    }
    memcpy(chain->head, head, sizeof(head));
    chain->count++;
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
