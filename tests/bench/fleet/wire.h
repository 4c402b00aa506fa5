/* Many HTTPS connections to 127.0.0.1 on one thread. Any fault ends the program. */
#pragma once

#include "common/base/buffer.h"

#include <stdint.h>

struct wire;

struct answer {
    size_t link;
    long status;
    const char *body; /* Valid until the link's next request. */
    size_t length;
};

/* Links take the ports in turn. Each connects at its first request, and checks no certificate. */
NEVER_NULL struct wire *wire_create(size_t links, const uint16_t *ports, size_t port_count);
void wire_destroy(struct wire *wire);

/* Takes the text of a whole request. A link carries one at a time. */
void wire_send(struct wire *wire, size_t link, struct buffer *request);

/* Gives the next whole answer. Without `wait` it is false if none is ready. */
bool wire_receive(struct wire *wire, bool wait, struct answer *answer);
