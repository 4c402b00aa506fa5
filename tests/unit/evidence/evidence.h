/* What the tests of evidence share: events from text, and a log built in memory. */
#pragma once

#include "common/evidence/seal.h"
#include "common/evidence/summary.h"
#include "tests/unit/quoted.h"

#define SESSION "g0123456789abc"
#define TIME "2030-01-31T12:00:00.000Z"
#define START                                                                                    \
    "{'type':'session.start','session':'" SESSION "','device':'laptop','owner':'a@example.com'," \
    "'user':'developer','custody':'user','project':'/project','kind':'exec','argv':['SECRET']}"
#define END "{'type':'session.end','outcome':'finished','status':0,'sequence':1}"

struct sample {
    struct chain chain;
    struct summary *summary;
    struct buffer log;
    struct buffer envelope;
    struct signer *signer;
};

#define AUTO_SAMPLE CLEANUP(sample_finish)

static inline void sample_add(struct sample *sample, const char *text)
{
    struct error error = {0};
    AUTO_JSON cJSON *event = quoted_json(text);
    AUTO_BUFFER struct buffer line = {0};
    assert_ok(chain_extend(&sample->chain, event, TIME, &line, &error));
    buffer_append(&sample->log, line.data, line.length);
    summary_add(sample->summary, event, TIME);
}

static inline void sample_start(struct sample *sample)
{
    *sample = (struct sample){.summary = summary_create(), .signer = signer_generate()};
    chain_init(&sample->chain);
    sample_add(sample, START);
}

static inline void sample_seal(struct sample *sample)
{
    struct error error = {0};
    sample_add(sample, END);
    AUTO_JSON cJSON *statement = summary_statement(sample->summary, &sample->chain);
    assert_ok(seal_sign(statement, sample->signer, &sample->envelope, &error));
}

static inline void sample_finish(struct sample *sample)
{
    summary_release(&sample->summary);
    buffer_finish(&sample->log);
    buffer_finish(&sample->envelope);
    signer_release(&sample->signer);
}
