/*
 * What the built-in agent shows while it works, each inside a MESSAGE_EVENT. `chock run --json`
 * prints them, so none may change. Turns, calls, decisions, compactions and applies go by the names
 * in common/evidence/events.h.
 */
#pragma once

#define FEED_START "start"
#define FEED_END "end"
#define FEED_TEXT "text"
#define FEED_RETRY "retry"
#define FEED_RESULT "result"
