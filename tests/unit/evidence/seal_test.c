#include "common/evidence/dsse.h"
#include "tests/unit/evidence/evidence.h"

#define HEX40 "0123456789012345678901234567890123456789"
#define HEX64 HEX40 "012345678901234567890123"

static void seal_and_read(struct sample *sample, struct seal *seal)
{
    struct error error = {0};
    sample_seal(sample);
    assert_ok(seal_verify(sample->envelope.data, sample->envelope.length,
                          signer_public_key(sample->signer), seal, &error));
}

static void assert_field(const struct seal *seal, const char *key, const char *expected)
{
    AUTO_JSON cJSON *value = quoted_json(expected);
    AUTO_FREE char *wanted = json_print(value);
    AUTO_FREE char *found = json_print(json_get(seal->predicate, key));
    assert_string_equal(found, wanted);
}

TEST(the_predicate_is_a_fold_of_named_fields)
{
    AUTO_SAMPLE struct sample sample;
    AUTO_SEAL struct seal seal = {0};
    sample_start(&sample);
    sample_add(&sample, "{'type':'policy','flags':['a=deny'],'layers':[{'kind':'project',"
                        "'name':'chock.zon','sha256':'00','text':'SECRET'}]}");
    sample_add(&sample, "{'type':'workspace','policy_matches_head':false,'more':'SECRET'}");
    sample_add(&sample, "{'type':'sandbox','layers':['mount'],'landlock_abi':6,'limits':'rlimit'}");
    for (int index = 0; index < 2; index++) {
        sample_add(&sample, "{'type':'decision','action':'a','decision':'ask','permitted':true,"
                            "'reason':'SECRET','tool':{'nested':'SECRET'},"
                            "'approval':{'user':'developer','method':'terminal','scope':'once'}}");
        sample_add(&sample, "{'type':'turn','model':'m','cost':0.25,'currency':'USD'}");
    }
    sample_add(&sample, "{'type':'call.start','argv':['SECRET']}");
    sample_add(&sample, "{'type':'apply','commits':[{'id':'" HEX40 "','sha256':'" HEX64 "'}]}");
    seal_and_read(&sample, &seal);

    AUTO_FREE char *whole = json_print(seal.statement);
    assert_null(strstr(whole, "SECRET"));
    assert_string_equal(seal.head, sample.chain.head);
    assert_int_equal(seal.events, 11);
    assert_int_equal(seal.commits.count, 1);
    assert_string_equal(seal.commits.items[0], HEX40);
    assert_field(&seal, "cost", "0.5");
    assert_field(&seal, "omitted", "{}");
    assert_field(&seal, "sandbox", "{'landlock_abi':6,'limits':'rlimit','layers':['mount']}");
    assert_field(&seal, "policy",
                 "{'layers':[{'kind':'project','name':'chock.zon','sha256':'00'}],"
                 "'flags':['a=deny'],'matches_head':false}");
    assert_field(&seal, "approvals",
                 "[{'action':'a','owner':'a@example.com','user':'developer','method':'terminal',"
                 "'scope':'once','count':2}]");
    assert_field(&seal, "decisions",
                 "[{'action':'a','tool':null,'model':null,'agent_kind':null,'decision':'ask',"
                 "'permitted':true,'count':2}]");
}

TEST(one_unknown_price_leaves_the_cost_unknown)
{
    AUTO_SAMPLE struct sample sample;
    AUTO_SEAL struct seal seal = {0};
    sample_start(&sample);
    sample_add(&sample, "{'type':'turn','cost':null,'currency':'USD'}");
    sample_add(&sample, "{'type':'turn','cost':3,'currency':'USD'}");
    seal_and_read(&sample, &seal);
    assert_field(&seal, "cost", "null");
}

static void flood(struct sample *sample, int number, const char *padding)
{
    AUTO_FREE char *name = xasprintf("'%d%s'", number, padding);
    AUTO_FREE char *fields = xasprintf(
        "'action':%s,'model':%s,'ref':%s,'flags':[%s],'layers':[{'name':%s},%s],'approval':{},"
        "'permitted':%s,'input_tokens':9007199254740000,'commits':[{'id':'%064d','sha256':'%064d'}"
        "]",
        name, name, name, name, name, name, number % 2 ? "true" : "false", number, number);
    const char *const types[] = {"apply", "decision", "policy", "sandbox", "turn"};
    for (size_t index = 0; index < ARRAY_LENGTH(types); index++) {
        AUTO_FREE char *event = xasprintf("{'type':'%s',%s}", types[index], fields);
        sample_add(sample, event);
    }
}

TEST(a_flood_of_keys_is_counted_and_still_seals)
{
    enum { KEYS = 3000 };
    AUTO_SAMPLE struct sample sample;
    AUTO_SEAL struct seal seal = {0};
    AUTO_BUFFER struct buffer padding = {0};
    for (int index = 0; index < 600; index++) {
        buffer_append_text(&padding, "\\u0001");
    }
    sample_start(&sample);
    for (int number = 0; number < KEYS; number++) {
        flood(&sample, number, number < 3 ? padding.data : "");
    }
    seal_and_read(&sample, &seal);
    const cJSON *omitted = json_get(seal.predicate, "omitted");
    int64_t left_out = json_integer(omitted, "permitted", 0) + json_integer(omitted, "refused", 0);
    assert_true(left_out > 0);
    assert_int_equal(cJSON_GetArraySize(json_get(seal.predicate, "decisions")) + left_out, KEYS);
    assert_int_equal((int64_t)seal.commits.count + json_integer(omitted, "commits", 0), KEYS);
}

/* The message is spelt out here as the DSSE protocol defines it. */
TEST(the_signature_covers_the_type_and_the_payload)
{
    struct error error = {0};
    AUTO_SIGNER struct signer *signer = signer_generate();
    AUTO_DSSE struct dsse envelope;
    const char message[] = "DSSEv1 10 text/plain 5 hello";
    dsse_init(&envelope, "text/plain", "hello", 5);
    assert_ok(dsse_sign(&envelope, signer, &error));
    const struct buffer *signature = &envelope.signatures[0].bytes;
    assert_true(public_key_verify(signer_public_key(signer), message, strlen(message),
                                  signature->data, signature->length));
    assert_true(dsse_verify(&envelope, signer_public_key(signer)));
    envelope.type[0] = 'n';
    assert_false(dsse_verify(&envelope, signer_public_key(signer)));
}

TEST(a_statement_that_breaks_the_format_is_refused_by_name)
{
    static const char *const cases[][3] = {
        {"version", "2", "upgrade"},
        {"session", "'../x'", "a session id"},
        {"events", "0", "\"events\" must"},
        {"sequence", "2", "\"previous\""},
        {"started", "'today'", "a time"},
        {"device", "null", "\"device\" must"},
        {"session", "'h0123456789abc'", "the first subject"},
    };
    AUTO_SAMPLE struct sample sample;
    sample_start(&sample);
    sample_seal(&sample);
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        struct error error = {0};
        AUTO_JSON cJSON *statement = summary_statement(sample.summary, &sample.chain);
        json_set(json_get(statement, "predicate"), cases[index][0], quoted_json(cases[index][1]));
        assert_fails(seal_sign(statement, sample.signer, &sample.envelope, &error),
                     cases[index][2]);
    }
}

TEST(no_damage_to_an_envelope_changes_what_it_says)
{
    uint64_t seed = 2;
    AUTO_SAMPLE struct sample sample;
    AUTO_SEAL struct seal original = {0};
    sample_start(&sample);
    seal_and_read(&sample, &original);
    for (size_t offset = 0; offset < sample.envelope.length; offset++) {
        struct error error = {0};
        AUTO_SEAL struct seal seal = {0};
        AUTO_SEAL struct seal peeked = {0};
        AUTO_FREE char *damaged = xstrdup(sample.envelope.data);
        damaged[offset] = (char)(damaged[offset] ^ (1 << unit_random(&seed, 7)));
        int readable = seal_peek(damaged, sample.envelope.length, &peeked, &error);
        if (seal_verify(damaged, sample.envelope.length, signer_public_key(sample.signer), &seal,
                        &error) == 0) {
            assert_int_equal(readable, 0);
            assert_string_equal(seal.digest, original.digest);
        }
    }
}
