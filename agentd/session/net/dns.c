#include "agentd/session/net/dns.h"

#include <string.h>

enum {
    HEADER = 12,
    LONGEST_LABEL = 63,
    LONGEST_NAME = 254,
    NO_SUCH_NAME = 3,
};

bool dns_parse_query(const uint8_t *packet, size_t length, struct dns_query *query)
{
    if (length < HEADER || (packet[2] & 0xF8) != 0 || packet[4] != 0 || packet[5] != 1) {
        return false;
    }
    *query = (struct dns_query){0};
    bool spellable = true;
    size_t at = HEADER;
    for (; at < length && packet[at] != 0; at += 1U + packet[at]) {
        size_t size = packet[at];
        if (size > LONGEST_LABEL || at + 1 + size > length ||
            at + 1 + size - HEADER > LONGEST_NAME) {
            return false;
        }
        const uint8_t *label = packet + at + 1;
        spellable = spellable && memchr(label, '.', size) == NULL && memchr(label, 0, size) == NULL;
        memcpy(query->name + (at - HEADER), label, size);
        query->name[at - HEADER + size] = '.';
    }
    if (at + 5 > length) {
        return false;
    }
    query->name[spellable && at > HEADER ? at - HEADER - 1 : 0] = '\0';
    query->wants_address = memcmp(packet + at + 1, "\0\1\0\1", 4) == 0;
    query->length = at + 5;
    return true;
}

void dns_write_answer(const uint8_t *packet, const struct dns_query *query, bool exists,
                      const struct in_addr *address, struct buffer *answer)
{
    /* A pointer to the question's name, type A, class IN, ten seconds to live, four bytes. */
    static const uint8_t record[] = {0xC0, HEADER, 0, 1, 0, 1, 0, 0, 0, 10, 0, 4};
    const uint8_t header[HEADER] = {
        packet[0],
        packet[1],
        0x84 | (packet[2] & 1), /* An authoritative answer, echoing the wish for recursion. */
        0x80 | (exists ? 0 : NO_SUCH_NAME),
        [5] = 1,
        [7] = address != NULL,
    };
    buffer_append(answer, header, sizeof(header));
    buffer_append(answer, packet + HEADER, query->length - HEADER);
    if (address != NULL) {
        buffer_append(answer, record, sizeof(record));
        buffer_append(answer, address, sizeof(*address));
    }
}
