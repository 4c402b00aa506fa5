/* A query. Its answer fits a packet, repeats the question, and is itself no query. */
#include "agentd/session/net/dns.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { HEADER = 12 };

void fuzz_one(const char *bytes, size_t length)
{
    struct dns_query query;
    if (!dns_parse_query((const uint8_t *)bytes, length, &query)) {
        return;
    }
    REQUIRE(query.length <= length);
    REQUIRE(query.name[0] == '\0' || strlen(query.name) == query.length - HEADER - 6);
    AUTO_BUFFER struct buffer answer = {0};
    dns_write_answer((const uint8_t *)bytes, &query, true, &(struct in_addr){0}, &answer);
    REQUIRE(answer.length <= DNS_PACKET_LIMIT);
    REQUIRE(memcmp(answer.data + HEADER, bytes + HEADER, query.length - HEADER) == 0);
    REQUIRE(!dns_parse_query((const uint8_t *)answer.data, answer.length, &query));
}
