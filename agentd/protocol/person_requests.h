/*
 * What a person's other terminal may ask of a running session. A connection to the session's socket
 * starts with one of these. Any answer may be an error instead.
 */
#pragma once

/* Answered with MESSAGE_WELCOME, and from then on with the session's questions. */
#define REQUEST_APPROVE "approve"

/* {action}. Answered with MESSAGE_DONE. */
#define REQUEST_ALLOW "allow"

/*
 * {term}. Answered with MESSAGE_STREAMS and a terminal. After MESSAGE_READY the shell runs, until
 * MESSAGE_DONE. Hanging up ends it.
 */
#define REQUEST_SHELL "shell"

enum { REQUEST_LIMIT = 16 << 10 };
