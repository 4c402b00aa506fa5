/* The conversation as it is shown. The margin says who speaks, and no text can reach into it. */
#pragma once

#include "agentd/ui/lines/feed_event.h"
#include "agentd/ui/screen/page.h"

enum voice {
    VOICE_NONE,
    VOICE_USER,
    VOICE_MODEL,
    VOICE_CALL,
    VOICE_NOTE,
    VOICE_NEWS, /* A note that says what became of the work, or what to do. */
    VOICE_WARNING,
    VOICE_ERROR,
};

/* `{0}` is an empty one. */
struct transcript {
    struct page page;
    struct view view;
    bool scrolled; /* The user has left the end. */
    enum voice last_voice;
    bool line_open;                /* The model's last line has not ended. */
    size_t reply_lines;            /* Of the reply under way, which a retry takes back. */
    size_t undecided[FEED_DEPTHS]; /* For each depth, 1 + the line of such a call, or 0. */
    cJSON *arguments;              /* Of the latest call, until its result. */
};

/* Adds any number of lines in one voice. */
void transcript_say(struct transcript *transcript, enum voice voice, const char *text);

/* Adds a heading over rows of a name and its meaning, which end with a NULL name. */
void transcript_list(struct transcript *transcript, const char *heading,
                     const char *const (*rows)[2]);

/* Shows one of the built-in agent's events. */
void transcript_show(struct transcript *transcript, const struct feed_event *event);

/* Shows a patch, or says that it is empty. */
void transcript_show_diff(struct transcript *transcript, const char *patch);

/* Shows a message of an earlier session, in the form that conversation.h gives. */
void transcript_replay(struct transcript *transcript, const cJSON *message);

void transcript_draw(struct transcript *transcript, struct area area);

/* As view_press. At the end, it follows what is added. */
bool transcript_press(struct transcript *transcript, int code);

/* Empties it, for use again. */
void transcript_finish(struct transcript *transcript);
