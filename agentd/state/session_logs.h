/*
 * Where a host keeps its sessions: DIRECTORY/sessions/ID/log.jsonl and seal.json. Whoever writes a
 * log holds a lock on it, which the kernel drops when that process ends. A managed host has such a
 * directory for each user, STATE/users/UID, which only that user may enter.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strings.h"

#include <stdint.h>

#define LOGS_LOG "log.jsonl"
#define LOGS_SEAL "seal.json"
#define LOGS_RECEIPT "receipt.json"
#define LOGS_BUNDLE "bundle.json"

/* The path of a file of a session, or with a NULL `name`, of its directory. */
NEVER_NULL char *logs_path(const char *directory, const char *session, const char *name);

/* Adds every session id. A host that has had no session has none. */
int logs_list(const char *directory, struct strings *sessions, struct error *error);

/* STATE/users/UID. */
NEVER_NULL char *logs_user_directory(const char *state, unsigned uid);

/* Makes that directory, for the user to read and never to change. */
int logs_admit_user(const char *state, unsigned uid, struct error *error);

/* Adds every directory that may hold sessions: first `state` itself, then each user's. */
void logs_directories(const char *state, struct strings *directories);

/*
 * Replaces a file of a session, wherever under `state` that is kept. If it is gone, does nothing.
 */
int logs_store(const char *state, const char *session, const char *name,
               const struct buffer *content, struct error *error);

/* Fails if the logs and seals in a user's directory have taken their share of the host's disk. */
int logs_check_quota(const char *directory, struct error *error);

/*
 * Makes a new session's directory and its empty log, and returns that, locked. If `shared`, whoever
 * may enter `directory` can read them.
 */
int logs_create(const char *directory, const char *session, bool shared, struct error *error);

/* Returns a log to read and append to, locked. Fails with EWOULDBLOCK while it is being written. */
int logs_reopen(const char *directory, const char *session, struct error *error);

/* Makes the names that lead to a new log durable. */
int logs_sync_names(const char *directory, const char *session, struct error *error);

/* Whether anyone holds the lock on this open log. Asking does not disturb them. */
bool logs_is_locked(int log);
