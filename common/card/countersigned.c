#include "common/card/countersigned.h"

#include "common/base/text.h"
#include "common/card/level.h"
#include "common/card/piv.h"

#include <string.h>

/* A chain that starts with another certificate, or is too long, attests nothing. */
static bool keeps_card(const cJSON *later, const cJSON *earlier)
{
    AUTO_STRINGS struct strings after = {0};
    AUTO_STRINGS struct strings before = {0};
    json_need_strings(later, "attestation", &after, &(struct error){0});
    json_need_strings(earlier, "attestation", &before, &(struct error){0});
    for (size_t index = 0; index < before.count; index++) {
        if (!strings_contain(&after, before.items[index])) {
            return false;
        }
    }
    return text_equal(json_string(later, "key"), json_string(earlier, "key")) &&
           after.count <= PIV_LONGEST_CHAIN &&
           (before.count == 0 || text_equal(after.items[0], before.items[0]));
}

bool countersigned_supersedes(const char *later, const char *earlier,
                              const struct public_key *device)
{
    AUTO_DSSE struct dsse after = {0};
    AUTO_DSSE struct dsse before = {0};
    enum key_level level = LEVEL_SOFTWARE;
    struct error unsound = {0};
    if (dsse_parse(later, strlen(later), &after, &unsound) < 0 ||
        key_level_of(later, strlen(later), device, &(struct strings){0}, &level, &unsound) < 0) {
        return false;
    }
    dsse_parse(earlier, strlen(earlier), &before, &unsound); /* A damaged one proves nothing. */
    for (size_t index = 0; index < before.signature_count; index++) {
        const cJSON *card = before.signatures[index].card;
        if (card != NULL && !keeps_card(after.signatures[index].card, card)) {
            return false;
        }
    }
    return true;
}
