/*
 * What chock may ask of the agent. A connection carries one request, with a "version", and one
 * answer, which may be an error instead.
 */
#pragma once

enum {
    AGENT_PROTOCOL_VERSION = 1,
    AGENT_MESSAGE_LIMIT = 16 << 10,
};

/* Answered with AGENT_DONE, after which the other end is a new session process. */
#define AGENT_START "start"

/* Answered with a welcome that names no session. */
#define AGENT_CEILINGS "ceilings"

/* Names a crashed "session". Answered with AGENT_DONE once that is sealed. */
#define AGENT_SEAL "seal"

/* Names a sealed "session". After an AGENT_DONE, it is sent again with an "envelope" to add. */
#define AGENT_COUNTERSIGN "countersign"

/* Answered with AGENT_DONE and the "status" that `chock status` shows. */
#define AGENT_STATUS "status"

/*
 * After an AGENT_DONE, AGENT_MIRROR carries the "files". A second AGENT_DONE names the "release".
 */
#define AGENT_IMPORT "import"
#define AGENT_MIRROR "mirror"

#define AGENT_DONE "done"
