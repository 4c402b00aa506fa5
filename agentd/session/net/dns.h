/* As much of DNS (RFC 1035) as a stub that never forwards needs. Nothing here does I/O. */
#pragma once

#include "common/base/buffer.h"

#include <netinet/in.h>

enum { DNS_PACKET_LIMIT = 1232 };

struct dns_query {
    char name[256];     /* With dots; "" if a label holds a dot or a NUL. */
    bool wants_address; /* Type A, class IN. */
    size_t length;      /* Of the header and the question. */
};

/* False for anything but a query with one question. */
bool dns_parse_query(const uint8_t *packet, size_t length, struct dns_query *query);

/* Appends the answer: no such name unless `exists`, and no records unless there is an `address`. */
void dns_write_answer(const uint8_t *packet, const struct dns_query *query, bool exists,
                      const struct in_addr *address, struct buffer *answer);
