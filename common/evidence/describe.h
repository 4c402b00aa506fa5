/* Prints the events of a session log on standard output. */
#pragma once

#include "common/base/json.h"

/* Appends a command line. An argument that is empty or holds a space is shown in quotes. */
void describe_arguments(struct buffer *out, const cJSON *argv);

/* Prints an event as one line for people. It is a visitor for log_scan, and never fails. */
int describe_event(void *context, const cJSON *event, struct error *error);

/* Prints the whole lines from the descriptor's position: byte for byte, except to a terminal. */
int describe_raw_log(int fd, struct error *error);

/* The earlier sessions whose files a sealed one started with, from its predicate. NULL if none. */
char *describe_inherited(const cJSON *predicate);
