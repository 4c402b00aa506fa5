#include "agentd/session/model/reply.h"

#include <stdlib.h>

int64_t usage_total(const struct usage *usage)
{
    return usage->input + usage->output + usage->cache_read + usage->cache_write;
}

void usage_add(struct usage *total, const struct usage *more)
{
    total->input += more->input;
    total->output += more->output;
    total->cache_read += more->cache_read;
    total->cache_write += more->cache_write;
}

void reply_finish(struct reply *reply)
{
    for (size_t index = 0; index < reply->call_count; index++) {
        free(reply->calls[index].id);
        free(reply->calls[index].name);
        json_release(&reply->calls[index].arguments);
    }
    free(reply->calls);
    free(reply->text);
    free(reply->origin);
    json_release(&reply->native);
    *reply = (struct reply){0};
}
