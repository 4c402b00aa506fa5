/* A metadata file, in each role. It verifies only once signed, and then goes through an update. */
#include "common/tuf/client.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/repository.h"
#include "tests/fuzz/fuzz.h"

#define NOW_MS INT64_C(1900000000000)

static void update_with(const struct tuf_metadata *metadata)
{
    AUTO_JSON cJSON *files = json_object();
    AUTO_TUF_CEILINGS struct tuf_ceilings ceilings = {0};
    tuf_ceilings_add(&ceilings, TUF_ORG_CEILING, ".{}");
    tuf_ceilings_add(&ceilings, "groups/web.zon", ".{}");
    tuf_ceilings_export(&ceilings, files);
    fuzz_serve(metadata, files);

    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    REQUIRE(tuf_roots_pin(&roots, fuzz_root()->text, IGNORED) == 0);
    tuf_roots_follow(&roots, files, IGNORED);
    REQUIRE(tuf_roots_newest(&roots)->version == (int64_t)roots.count);

    const struct tuf_update update = {.roots = &roots, .lowest_release = 2, .now_ms = NOW_MS};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (tuf_release_update(&update, files, &release, IGNORED) == 0) {
        REQUIRE(release.targets.version >= 2 && release.targets.expires_ms > NOW_MS);
        REQUIRE(tuf_ceilings_find(&release.ceilings, TUF_ORG_CEILING) != NULL);
        AUTO_STRINGS struct strings warnings = {0};
        tuf_release_warnings(&release, fuzz_root(), NOW_MS, &warnings);
        REQUIRE(tuf_release_decided(&release) <= release.targets.version);
        enrolment_role_keys(&release.targets, &(struct tuf_role_keys){0});
    }
}

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_FREE char *text = xstrndup(bytes, length);
    for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
        AUTO_TUF_METADATA struct tuf_metadata metadata = {0};
        if (tuf_metadata_parse(role, text, &metadata, IGNORED) < 0) {
            continue;
        }
        REQUIRE(tuf_metadata_verify(&metadata, fuzz_root(), IGNORED) < 0);
        if (tuf_countersign(&metadata, fuzz_signer(), IGNORED) == 0) {
            REQUIRE(tuf_metadata_verify(&metadata, fuzz_root(), IGNORED) == 0);
            update_with(&metadata);
        }
    }
}
