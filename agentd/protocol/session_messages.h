/*
 * What passes between a session process and its front ends.
 *
 * From the front end that started it:
 *   start {kind, directory, environment, policy, can_ask, approval_timeout_ms, ...}
 *   signal {number, limit}     ready     drained {refused_rights}
 * To that front end:
 *   note {level, text}         streams {rights} [descriptors]     drain     done {status, error}
 * To and from every front end that can ask, `chock approve` among them:
 *   question {id, action, reason, asker, subject, summary, details, choices, once_only}
 *   withdrawn {id, why}        answer {id, answer}
 */
#pragma once

enum { SESSION_MESSAGE_LIMIT = 64 << 20 };

/* Answers, besides the name of one of the question's own choices. */
#define ANSWER_YES "yes"
#define ANSWER_SESSION "session"
#define ANSWER_NO "no"
#define ANSWER_INTERRUPTED "interrupted"

/* What a command may have the user's terminal do besides draw, as bits in "streams" and "drained".
 */
enum terminal_right {
    TERMINAL_SET_CLIPBOARD = 1 << 0,
    TERMINAL_READ_CLIPBOARD = 1 << 1,
    TERMINAL_FILES = 1 << 2,
};

/* A letter for each standard stream, in "start". */
enum stream_kind {
    STREAM_PIPE = 'p',
    STREAM_TERMINAL = 't',
    STREAM_AS_OUTPUT = 'o', /* Standard error shares the output's pipe, which keeps their order. */
};
