/*
 * The thread that sends spooled heads and seals in batches. It deletes a seal once it has kept a
 * receipt for it, or while the release names no log, once the server says that it has stored it.
 */
#pragma once

/* `context` is the struct fleet. */
void *seal_uploader_thread(void *context);
