/* A bundle, under its own first root. No change to the seed verifies and proves something else. */
#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(const char *bytes, size_t length)
{
    static char *genuine;
    AUTO_JSON cJSON *bundle = fuzz_json(bytes, length);
    const char *root = json_string(json_get(bundle, "files"), "metadata/1.root.json");
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    AUTO_ATTESTATION struct attestation proved = {0};
    if (root == NULL || tuf_roots_pin(&roots, root, IGNORED) < 0 ||
        bundle_verify(bundle, &roots, &proved, IGNORED) < 0) {
        return;
    }
    AUTO_FREE char *meaning = xasprintf("%s %s %s %d", proved.seal.digest, proved.enrolment.device,
                                        proved.enrolment.hostname, proved.enrolment.invite.managed);
    if (genuine == NULL) {
        genuine = xstrdup(meaning);
    }
    REQUIRE(text_equal(meaning, genuine));
}
