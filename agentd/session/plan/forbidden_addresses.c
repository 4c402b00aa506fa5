#include "agentd/session/plan/forbidden_addresses.h"

#include "common/base/memory.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LOOPBACK "a loopback address"
#define LINK_LOCAL "a link-local address"
#define METADATA "a cloud metadata address"
#define NO_HOST "not the address of one host"

struct range {
    uint8_t prefix[16];
    unsigned bits;
    const char *objection;
};

static const struct range refused_v4[] = {
    {{0}, 8, LOOPBACK},
    {{127}, 8, LOOPBACK},
    {{169, 254}, 16, LINK_LOCAL},
    {{100, 100, 100, 200}, 32, METADATA},
    {{168, 63, 129, 16}, 32, METADATA},
    {{192, 0, 0, 192}, 32, METADATA},
    {{224}, 4, NO_HOST},
    {{255, 255, 255, 255}, 32, NO_HOST},
};

static const struct range refused_v6[] = {
    {{0}, 127, LOOPBACK},
    {{0xFE, 0x80}, 10, LINK_LOCAL},
    {{0xFD, 0x00, 0x0E, 0xC2}, 32, METADATA},
    {{0xFD, 0x20, 0x00, 0xCE, [14] = 0x02, [15] = 0x54}, 128, METADATA},
    {{0xFF}, 8, NO_HOST},
};

/* In each of these an IPv4 address follows the prefix: mapped, compatible, NAT64 and 6to4. */
static const struct range carriers[] = {
    {{[10] = 0xFF, [11] = 0xFF}, 96, NULL},
    {{0}, 96, NULL},
    {{0x00, 0x64, 0xFF, 0x9B}, 96, NULL},
    {{0x20, 0x02}, 16, NULL},
};

static const struct range *find(const struct range *ranges, size_t count, const uint8_t *bytes)
{
    for (const struct range *range = ranges; range < ranges + count; range++) {
        unsigned whole = range->bits / 8;
        unsigned rest = range->bits % 8;
        if (memcmp(bytes, range->prefix, whole) == 0 &&
            (rest == 0 || (bytes[whole] ^ range->prefix[whole]) >> (8 - rest) == 0)) {
            return range;
        }
    }
    return NULL;
}

static const uint8_t *bytes_of(const struct sockaddr *address)
{
    const void *any = address;
    if (address->sa_family == AF_INET) {
        return (const uint8_t *)&((const struct sockaddr_in *)any)->sin_addr;
    }
    return ((const struct sockaddr_in6 *)any)->sin6_addr.s6_addr;
}

static const char *judge(int family, const uint8_t *bytes, const struct ifaddrs *own)
{
    bool is_v4 = family == AF_INET;
    const struct range *range = is_v4 ? find(refused_v4, ARRAY_LENGTH(refused_v4), bytes)
                                      : find(refused_v6, ARRAY_LENGTH(refused_v6), bytes);
    if (range != NULL) {
        return range->objection;
    }
    for (const struct ifaddrs *entry = own; entry != NULL; entry = entry->ifa_next) {
        if (entry->ifa_addr != NULL && entry->ifa_addr->sa_family == family &&
            memcmp(bytes_of(entry->ifa_addr), bytes, is_v4 ? 4 : 16) == 0) {
            return "an address of this machine";
        }
    }
    range = is_v4 ? NULL : find(carriers, ARRAY_LENGTH(carriers), bytes);
    return range != NULL ? judge(AF_INET, bytes + range->bits / 8, own) : NULL;
}

const char *address_objection(const struct sockaddr *address, const struct ifaddrs *own)
{
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6) {
        return NO_HOST;
    }
    return judge(address->sa_family, bytes_of(address), own);
}
