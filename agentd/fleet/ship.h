/* The thread that sends spooled seals in batches, and deletes each once the server has stored it.
 */
#pragma once

/* `context` is the struct fleet. */
void *ship_thread(void *context);
