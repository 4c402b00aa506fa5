#include "common/base/text.h"
#include "common/tuf/client.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/repository.h"
#include "tests/unit/unit.h"

#define NOW_MS INT64_C(1900000000000)
#define LATER_MS (NOW_MS + 1000000)

/* An organisation with every key at hand, the files that it serves, and one of its devices. */
struct world {
    struct signer *keys[TUF_ROLE_COUNT];
    struct tuf_metadata root;
    cJSON *files;
    int64_t expires_ms[TUF_ROLE_COUNT];
    struct tuf_roots roots;
    struct tuf_release release;
};

#define AUTO_WORLD CLEANUP(world_finish)

static void world_finish(struct world *world)
{
    for (size_t role = 0; role < TUF_ROLE_COUNT; role++) {
        signer_release(&world->keys[role]);
    }
    tuf_metadata_finish(&world->root);
    json_release(&world->files);
    tuf_roots_finish(&world->roots);
    tuf_release_finish(&world->release);
}

static cJSON *root_body(const struct world *world, int64_t version)
{
    const struct public_key *keys[TUF_ROLE_COUNT];
    for (size_t role = 0; role < TUF_ROLE_COUNT; role++) {
        keys[role] = signer_public_key(world->keys[role]);
    }
    return tuf_build_root("example", "id", keys, version, world->expires_ms[TUF_ROOT]);
}

/* Serves `body` as the next root, signed by those of the two keys that are given. */
static void serve_root(struct world *world, cJSON *body, const struct signer *first,
                       const struct signer *second)
{
    struct error error = {0};
    AUTO_JSON cJSON *document = tuf_document_create(body);
    assert_ok(first != NULL ? tuf_document_sign(document, first, &error) : 0);
    assert_ok(second != NULL ? tuf_document_sign(document, second, &error) : 0);
    AUTO_FREE char *text = json_print(document);
    AUTO_FREE char *path = tuf_metadata_path(TUF_ROOT, (int64_t)world->roots.count + 1);
    json_set_string(world->files, path, text);
}

static void world_init(struct world *world)
{
    struct error error = {0};
    for (size_t role = 0; role < TUF_ROLE_COUNT; role++) {
        world->keys[role] = signer_generate();
        world->expires_ms[role] = LATER_MS;
    }
    world->files = json_object();
    assert_ok(
        tuf_publish(TUF_ROOT, root_body(world, 1), world->keys[TUF_ROOT], &world->root, &error));
    assert_ok(tuf_roots_pin(&world->roots, world->root.text, &error));
}

static void rotate(struct world *world, enum tuf_role role)
{
    struct error error = {0};
    AUTO_SIGNER struct signer *old = world->keys[role];
    world->keys[role] = signer_generate();
    serve_root(world, root_body(world, (int64_t)world->roots.count + 1), world->keys[TUF_ROOT],
               role == TUF_ROOT ? old : NULL);
    assert_ok(tuf_roots_follow(&world->roots, world->files, &error));
}

static void serve(struct world *world, int64_t number, int64_t snapshot_version,
                  int64_t timestamp_version, const char *text)
{
    struct error error = {0};
    AUTO_TUF_RELEASE struct tuf_release made = {0};
    AUTO_JSON cJSON *no_keys = json_array();
    const int64_t *expires_ms = world->expires_ms;
    tuf_ceilings_add(&made.ceilings, "org.zon", text);
    tuf_ceilings_add(&made.ceilings, "groups/web.zon", ".{}");
    cJSON *body =
        tuf_build_targets(&world->root, &made.ceilings, no_keys, number, expires_ms[TUF_TARGETS]);
    assert_ok(tuf_publish(TUF_TARGETS, body, world->keys[TUF_TARGETS], &made.targets, &error));
    body = tuf_build_stamp(&made.targets, snapshot_version, expires_ms[TUF_SNAPSHOT]);
    assert_ok(tuf_publish(TUF_SNAPSHOT, body, world->keys[TUF_SNAPSHOT], &made.snapshot, &error));
    body = tuf_build_stamp(&made.snapshot, timestamp_version, expires_ms[TUF_TIMESTAMP]);
    assert_ok(
        tuf_publish(TUF_TIMESTAMP, body, world->keys[TUF_TIMESTAMP], &made.timestamp, &error));
    tuf_release_export(&made, world->files);
}

static int update(struct world *world, struct error *error)
{
    struct tuf_update update = {
        .roots = &world->roots,
        .previous = &world->release,
        .now_ms = NOW_MS,
    };
    struct tuf_release next = {0};
    if (tuf_release_update(&update, world->files, &next, error) < 0) {
        return -1;
    }
    tuf_release_finish(&world->release);
    world->release = next;
    return 0;
}

TEST(a_new_root_needs_both_thresholds_and_the_next_number)
{
    struct error error = {0};
    AUTO_WORLD struct world world = {0};
    world_init(&world);
    AUTO_SIGNER struct signer *old = world.keys[TUF_ROOT];
    const struct signer *new = world.keys[TUF_ROOT] = signer_generate();

    serve_root(&world, root_body(&world, 2), new, NULL);
    assert_fails(tuf_roots_follow(&world.roots, world.files, &error), "root keys of root 1");
    serve_root(&world, root_body(&world, 2), old, NULL);
    assert_fails(tuf_roots_follow(&world.roots, world.files, &error), "root keys of root 2");
    serve_root(&world, root_body(&world, 3), old, new);
    assert_fails(tuf_roots_follow(&world.roots, world.files, &error), "cannot follow");
    cJSON *renamed = root_body(&world, 2);
    json_set_string(json_get(renamed, TUF_EXTENSION), "org", "other");
    serve_root(&world, renamed, old, new);
    assert_fails(tuf_roots_follow(&world.roots, world.files, &error), "another organisation");

    serve_root(&world, root_body(&world, 2), old, new);
    json_set_string(world.files, "metadata/3.root.json", "{}");
    assert_fails(tuf_roots_follow(&world.roots, world.files, &error), "malformed root");
    assert_int_equal(tuf_roots_newest(&world.roots)->version, 2);
}

TEST(one_key_under_two_ids_counts_once)
{
    struct error error = {0};
    AUTO_WORLD struct world world = {0};
    world_init(&world);
    AUTO_SIGNER struct signer *other = signer_generate();
    const struct signer *seconds[] = {world.keys[TUF_ROOT], other};
    for (size_t index = 0; index < ARRAY_LENGTH(seconds); index++) {
        cJSON *body = root_body(&world, 1);
        cJSON *role = json_get(json_get(body, "roles"), "root");
        json_set(json_get(body, "keys"), "second", tuf_key_json(signer_public_key(seconds[index])));
        json_push_string(json_get(role, "keyids"), "second");
        json_set_integer(role, "threshold", 2);
        AUTO_JSON cJSON *document = tuf_document_create(body);
        assert_ok(tuf_document_sign(document, seconds[index], &error));
        json_set_string(json_get(document, "signatures")->child, "keyid", "second");
        assert_ok(tuf_document_sign(document, world.keys[TUF_ROOT], &error));
        AUTO_FREE char *text = json_print(document);
        AUTO_TUF_ROOTS struct tuf_roots roots = {0};
        assert_int_equal(tuf_roots_pin(&roots, text, &error), seconds[index] == other ? 0 : -1);
    }
}

TEST(no_role_goes_backwards)
{
    struct error error = {0};
    AUTO_WORLD struct world world = {0};
    world_init(&world);
    serve(&world, 5, 5, 5, ".{}");
    assert_ok(update(&world, &error));
    assert_ok(update(&world, &error));
    serve(&world, 4, 6, 6, ".{}");
    assert_fails(update(&world, &error), "release 4 is older");
    serve(&world, 6, 4, 6, ".{}");
    assert_fails(update(&world, &error), "snapshot 4 is older");
    serve(&world, 6, 6, 4, ".{}");
    assert_fails(update(&world, &error), "timestamp 4 is older");
    serve(&world, 5, 6, 6, ".{ }");
    assert_fails(update(&world, &error), "release 5 differs");
}

TEST(any_expired_role_is_a_freeze)
{
    for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
        struct error error = {0};
        AUTO_WORLD struct world world = {0};
        world_init(&world);
        world.expires_ms[role] = NOW_MS;
        rotate(&world, TUF_ROOT);
        serve(&world, 1, 1, 1, ".{}");
        assert_fails(update(&world, &error), "expired");
        assert_true(text_starts_with(error.message, tuf_role_name(role)));
    }
}

TEST(files_of_different_editions_do_not_mix)
{
    static const char *const paths[] = {"metadata/1.snapshot.json", "metadata/1.targets.json"};
    for (size_t index = 0; index < ARRAY_LENGTH(paths); index++) {
        struct error error = {0};
        AUTO_WORLD struct world world = {0};
        world_init(&world);
        serve(&world, 1, 1, 1, ".{}");
        AUTO_FREE char *earlier = xstrdup(json_string(world.files, paths[index]));
        serve(&world, 1, 1, 1, ".{ }");
        json_set_string(world.files, paths[index], earlier);
        assert_fails(update(&world, &error), "tampered");
    }
}

TEST(rotating_a_key_forgets_only_the_versions_that_it_signed)
{
    struct error error = {0};
    AUTO_WORLD struct world world = {0};
    world_init(&world);
    serve(&world, 1000, 1000, 1000, ".{}");
    assert_ok(update(&world, &error));

    rotate(&world, TUF_ROOT);
    serve(&world, 1000, 2, 2, ".{}");
    assert_fails(update(&world, &error), "timestamp 2 is older");
    rotate(&world, TUF_TIMESTAMP);
    assert_fails(update(&world, &error), "not signed by the timestamp keys");
    serve(&world, 2, 2, 2, ".{}");
    assert_fails(update(&world, &error), "release 2 is older");
    serve(&world, 1000, 2, 2, ".{}");
    assert_ok(update(&world, &error));

    rotate(&world, TUF_TARGETS);
    serve(&world, 2, 3, 3, ".{}");
    assert_ok(update(&world, &error));
}

TEST(a_changed_byte_never_yields_another_ceiling)
{
    struct error error = {0};
    AUTO_WORLD struct world world = {0};
    world_init(&world);
    serve(&world, 1, 1, 1, ".{ .ship = .logs }");
    uint64_t seed = 1;
    int refused = 0;
    for (int round = 0; round < 1500; round++) {
        uint32_t count = (uint32_t)cJSON_GetArraySize(world.files);
        char *text = cJSON_GetArrayItem(world.files, (int)unit_random(&seed, count))->valuestring;
        char *byte = &text[unit_random(&seed, (uint32_t)strlen(text))];
        char original = *byte;
        *byte = (char)(1 + unit_random(&seed, 255));
        if (update(&world, &error) == 0) {
            assert_int_equal(world.release.ceilings.count, 2);
            assert_string_equal(world.release.ceilings.items[0].text, ".{ .ship = .logs }");
            assert_string_equal(world.release.ceilings.items[1].text, ".{}");
        } else {
            refused++;
        }
        *byte = original;
    }
    assert_in_range(refused, 1450, 1500);
    assert_ok(update(&world, &error));
}

TEST(only_plain_names_are_groups)
{
    static const char *const others[] = {"org.zon",        "groups/.zon",  "groups/../a.zon",
                                         "groups/a/b.zon", "groups/A.zon", "groups/a"};
    for (size_t index = 0; index < ARRAY_LENGTH(others); index++) {
        assert_null(tuf_ceiling_group(others[index]));
    }
    AUTO_FREE char *group = tuf_ceiling_group("groups/web-2.zon");
    assert_string_equal(group, "web-2");
}

TEST(a_chain_needs_the_invite_the_device_and_time_to_spare)
{
    struct error error = {0};
    AUTO_SIGNER struct signer *people = signer_generate();
    AUTO_SIGNER struct signer *invite_key = signer_generate();
    AUTO_SIGNER struct signer *device_key = signer_generate();
    struct invite invite = {.key = *signer_public_key(invite_key), .org = "example"};
    invite.org_id = "id";
    invite.uses = 1;
    invite.expires_ms = NOW_MS;
    AUTO_JSON cJSON *document = NULL;
    assert_ok(invite_sign(&invite, people, &document, &error));

    AUTO_ENROLMENT struct enrolment enrolment = {0};
    AUTO_JSON cJSON *late = NULL;
    AUTO_JSON cJSON *uninvited = NULL;
    AUTO_JSON cJSON *chain = NULL;
    assert_ok(enrolment_sign(document, invite_key, device_key, "host", LATER_MS, &late, &error));
    assert_fails(enrolment_parse(late, &enrolment, &error), "had expired");
    assert_ok(enrolment_sign(document, people, device_key, "host", NOW_MS, &uninvited, &error));
    assert_fails(enrolment_parse(uninvited, &enrolment, &error), "not signed by its invite");
    assert_ok(enrolment_sign(document, invite_key, device_key, "host", NOW_MS, &chain, &error));
    assert_ok(enrolment_parse(chain, &enrolment, &error));
    cJSON_DeleteItemFromArray(json_get(json_get(chain, "device"), "signatures"), 1);
    assert_fails(enrolment_parse(chain, &enrolment, &error), "did not sign its own");
}
