/*
 * What a host has yet to send: a directory under its state, with one file for each entry. The names
 * sort oldest first, and removing a file takes its entry off the queue.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

#include <stdint.h>

struct queue {
    const char *directory;
    const char *suffix; /* Any other file there is no entry. */
};

/* For the server. outbox.h has the queues of logs. */
#define QUEUE_OF_SEALS ((struct queue){"spool", ".seal"})
#define QUEUE_OF_HEADS ((struct queue){"heads", ".head"})

/* The name of an entry's file. */
NEVER_NULL char *queue_name(struct queue queue, int64_t order, const char *label);

/* Durable on return. It replaces an entry of the same name, so it may be repeated. */
int queue_add(const char *state, struct queue queue, const char *name, const void *bytes,
              size_t length, struct error *error);

/*
 * The same for a seal or head, which is named by its bytes: a seal that gains a signature must not
 * be taken for one already sent.
 */
int queue_add_signed(const char *state, struct queue queue, int64_t order, const char *envelope,
                     size_t length, struct error *error);

/* Adds the paths of the entries, oldest first. */
int queue_list(const char *state, struct queue queue, struct strings *paths, struct error *error);
