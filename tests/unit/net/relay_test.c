#include "tests/unit/unit.h"

#include "agentd/session/net/dns.h"
#include "agentd/session/net/tls_sni.h"
#include "agentd/session/plan/forbidden_addresses.h"
#include "common/base/encoding.h"
#include "common/http/proxy.h"

#include <netdb.h>
#include <stdlib.h>

static struct addrinfo *numeric(const char *text)
{
    struct addrinfo *found = NULL;
    assert_int_equal(
        getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found), 0);
    return found;
}

/* Nothing is dialled here: these addresses are only ever classified. */
TEST(refused_addresses_are_known_in_every_form)
{
    static const char *const cases[][2] = {
        {"127.9.9.9", "loopback"},
        {"0.0.0.0", "loopback"},
        {"::1", "loopback"},
        {"::", "loopback"},
        {"::ffff:127.0.0.1", "loopback"},
        {"::127.0.0.1", "loopback"},
        {"169.254.169.254", "link-local"},
        {"64:ff9b::a9fe:a9fe", "link-local"},
        {"2002:a9fe:a9fe::1", "link-local"},
        {"febf::1", "link-local"},
        {"fd00:ec2::254", "metadata"},
        {"100.100.100.200", "metadata"},
        {"239.1.1.1", "one host"},
        {"ff02::1", "one host"},
        {"192.0.2.7", "this machine"},
        {"::ffff:192.0.2.7", "this machine"},
        {"192.0.2.8", NULL},
        {"10.0.0.1", NULL},
        {"169.255.0.1", NULL},
        {"2001:db8::1", NULL},
        {"64:ff9b::c000:208", NULL},
        {"fec0::1", NULL},
    };
    struct addrinfo *own = numeric("192.0.2.7");
    struct ifaddrs interface = {.ifa_addr = own->ai_addr};
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        struct addrinfo *address = numeric(cases[index][0]);
        const char *objection = address_objection(address->ai_addr, &interface);
        if (cases[index][1] == NULL ? objection != NULL
                                    : objection == NULL || !strstr(objection, cases[index][1])) {
            fail_msg("%s: %s", cases[index][0], objection != NULL ? objection : "no objection");
        }
        freeaddrinfo(address);
    }
    freeaddrinfo(own);
}

static const uint8_t lookup[] = "\x12\x34\1\0\0\1\0\0\0\0\0\0\3git\7example\0\0\1\0\1";

TEST(a_lookup_is_read_and_answered)
{
    struct dns_query query;
    for (size_t length = 0; length < sizeof(lookup) - 1; length++) {
        assert_false(dns_parse_query(lookup, length, &query));
    }
    assert_true(dns_parse_query(lookup, sizeof(lookup) - 1, &query));
    assert_string_equal(query.name, "git.example");
    AUTO_BUFFER struct buffer answer = {0};
    dns_write_answer(lookup, &query, true, &(struct in_addr){0x01010101}, &answer);
    assert_memory_equal(answer.data, "\x12\x34\x85\x80\0\1\0\1", 8);
    assert_memory_equal(answer.data + answer.length - 6, "\0\4\1\1\1\1", 6);

    uint8_t dotted[sizeof(lookup)];
    memcpy(dotted, lookup, sizeof(lookup));
    dotted[14] = '.';
    assert_true(dns_parse_query(dotted, sizeof(dotted) - 1, &query));
    assert_string_equal(query.name, "");
}

#define NAME_EXTENSION "0000000a0008000005612e636f6d" /* a.com */

/* A ClientHello with these extensions, in records of at most `record` bytes. */
static void make_hello(const char *extensions, size_t record, struct buffer *out)
{
    size_t length = strlen(extensions) / 2;
    AUTO_FREE char *hex =
        xasprintf("01%06zx0303%064d00000213010100%04zx%s", 43 + length, 0, length, extensions);
    for (size_t at = 0; at < strlen(hex); at += 2 * record) {
        size_t size = strnlen(hex + at, 2 * record);
        AUTO_FREE char *framed = xasprintf("160301%04zx%.*s", size / 2, (int)size, hex + at);
        assert_true(hex_decode(framed, out));
    }
}

TEST(the_name_is_found_however_the_hello_is_split)
{
    char name[TLS_SNI_NAME_SIZE];
    for (size_t record = 1; record < 80; record++) {
        AUTO_BUFFER struct buffer hello = {0};
        make_hello("00170000" NAME_EXTENSION, record, &hello);
        for (size_t length = 0; length < hello.length; length++) {
            assert_int_equal(tls_sni_parse((uint8_t *)hello.data, length, name),
                             TLS_SNI_INCOMPLETE);
        }
        assert_int_equal(tls_sni_parse((uint8_t *)hello.data, hello.length, name),
                         TLS_SNI_COMPLETE);
        assert_string_equal(name, "a.com");
    }
    assert_int_equal(tls_sni_parse((const uint8_t *)"GET /", 5, name), TLS_SNI_NOT_TLS);
    assert_int_equal(tls_sni_parse((const uint8_t *)"\x15\3\3\0\2\1\x5a", 7, name),
                     TLS_SNI_MALFORMED);
}

TEST(an_ambiguous_hello_is_malformed)
{
    static const char *const cases[] = {
        (NAME_EXTENSION NAME_EXTENSION),
        "0000000e000c000005612e636f6d00000162",
        "0000000a00080000056100636f6d",
        (NAME_EXTENSION "001700"),
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        char name[TLS_SNI_NAME_SIZE];
        AUTO_BUFFER struct buffer hello = {0};
        make_hello(cases[index], 512, &hello);
        assert_int_equal(tls_sni_parse((uint8_t *)hello.data, hello.length, name),
                         TLS_SNI_MALFORMED);
    }
}

TEST(damaged_packets_never_give_a_name_that_they_lack)
{
    uint64_t seed = 5;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer hello = {0};
        make_hello(NAME_EXTENSION, 512, &hello);
        uint8_t packet[sizeof(lookup) - 1];
        memcpy(packet, lookup, sizeof(packet));
        hello.data[unit_random(&seed, (uint32_t)hello.length)] = (char)unit_random(&seed, 256);
        packet[unit_random(&seed, sizeof(packet))] = (uint8_t)unit_random(&seed, 256);

        char name[TLS_SNI_NAME_SIZE];
        struct dns_query query;
        if (tls_sni_parse((uint8_t *)hello.data, hello.length, name) == TLS_SNI_COMPLETE) {
            assert_non_null(memmem(hello.data, hello.length, name, strlen(name)));
        }
        if (dns_parse_query(packet, sizeof(packet), &query)) {
            assert_in_range(query.length, 17 + strlen(query.name), sizeof(packet));
        }
    }
}

TEST(no_proxy_is_honoured)
{
    static const char *const direct[] = {"corp.example", "a.CORP.example", "10.1.2.3",
                                         "localhost",    "127.0.0.2",      "port.example"};
    clearenv();
    setenv("HTTPS_PROXY", "http://proxy.example:3128", true);
    setenv("no_proxy", ".corp.example, 10.0.0.0/8,port.example:443", true);
    for (size_t index = 0; index < ARRAY_LENGTH(direct); index++) {
        assert_null(http_proxy_for(direct[index], 443, true));
    }
    AUTO_FREE char *proxy = http_proxy_for("notcorp.example", 443, true);
    assert_string_equal(proxy, "http://proxy.example:3128");
    assert_null(http_proxy_for("notcorp.example", 80, false));
}
