/* Independent pieces of work, spread over the processor's cores. */
#pragma once

#include "common/base/error.h"

/* Does piece `index`, and returns 0 or -1. Other pieces run on other threads meanwhile. */
typedef int parallel_task(void *context, size_t index, struct error *error);

/*
 * Begins pieces 0 to `count` - 1 in that order, and returns when all that began have ended. After a
 * failure no more begin, and the error is that of the lowest piece that failed. No piece may wait
 * for another: with one core, or no thread to be had, the caller does them all.
 */
int parallel_run(size_t count, parallel_task *task, void *context, struct error *error);

/* As parallel_run, for two different jobs. */
typedef int parallel_job(void *context, struct error *error);
int parallel_pair(parallel_job *first, parallel_job *second, void *context, struct error *error);
