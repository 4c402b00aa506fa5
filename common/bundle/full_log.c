#include "common/bundle/full_log.h"

#include "common/base/text.h"
#include "common/evidence/log.h"

#include <inttypes.h>

struct walk {
    const struct attestation *attestation;
    size_t next;   /* The first head that is yet to be met. */
    int64_t lines; /* Before the one at hand. */
    const struct chain *missed;
};

/* A line's "prev" is the head of the lines before it. */
static int meet_heads(void *context, const cJSON *event, struct error *error)
{
    struct walk *walk = context;
    const struct chain *heads = walk->attestation->heads;
    (void)error;
    for (; walk->next < walk->attestation->head_count && heads[walk->next].count == walk->lines;
         walk->next++) {
        if (walk->missed == NULL &&
            !text_equal(json_string(event, "prev"), heads[walk->next].head)) {
            walk->missed = &heads[walk->next];
        }
    }
    walk->lines++;
    return 0;
}

int full_log_verify(int fd, const struct attestation *attestation, struct error *error)
{
    struct chain sealed = {.count = attestation->seal.events};
    text_copy(sealed.head, sizeof(sealed.head), attestation->seal.head);
    struct walk walk = {.attestation = attestation};
    struct log_scan scan = {.sealed = &sealed, .visit = meet_heads, .context = &walk};
    if (log_scan(fd, &scan, error) < 0) {
        return -1;
    }
    if (scan.verdict.kind != VERDICT_INTACT) {
        return error_set(error, "%s", scan.verdict.reason.message);
    }
    for (; walk.missed == NULL && walk.next < attestation->head_count; walk.next++) {
        const struct chain *head = &attestation->heads[walk.next];
        walk.missed = text_equal(head->head, sealed.head) ? NULL : head;
    }
    if (walk.missed != NULL) {
        return error_set(error,
                         "it matches the seal, but while the session ran the device signed another "
                         "history of its first %" PRId64 " events",
                         walk.missed->count);
    }
    return 0;
}
