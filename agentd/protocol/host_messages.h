/*
 * What chock may ask of the host. A connection carries one request, with a "version", and one
 * answer, which may be an error instead.
 */
#pragma once

enum {
    HOST_PROTOCOL_VERSION = 1,
    HOST_MESSAGE_LIMIT = 16 << 10,
    HOST_MOST_CONNECTIONS = 256, /* At once, sessions included. */
};

/* Answered with HOST_DONE, after which the other end is a new session process. */
#define HOST_START "start"

/* Answered with a session_info that names no session. */
#define HOST_CEILINGS "ceilings"

/* Names a crashed "session". Answered with HOST_DONE once that is sealed. */
#define HOST_SEAL "seal"

/* Names a sealed "session". After an HOST_DONE, it is sent again with an "envelope" to add. */
#define HOST_COUNTERSIGN "countersign"

/* Of a local host only. Answered with HOST_DONE and the public "key", in PEM. */
#define HOST_PUBLIC_KEY "public_key"

/* Answered with HOST_DONE and the "status" that `chock status` shows. */
#define HOST_STATUS "status"

/*
 * After an HOST_DONE, HOST_MIRROR carries the "files". A second HOST_DONE names the "release".
 */
#define HOST_IMPORT "import"
#define HOST_MIRROR "mirror"

#define HOST_DONE "done"
