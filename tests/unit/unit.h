/* What every unit test includes: cmocka, a seeded generator, and assertions about errors. */
#pragma once

#include "common/base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

void unit_register(struct CMUnitTest test);

/* Defines a test, which main.c runs. TEST_WITH takes cmocka's set-up and tear-down functions. */
#define TEST(name) TEST_WITH(name, NULL, NULL)
#define TEST_WITH(name, set_up, tear_down)                                        \
    static void name(void **state);                                               \
    __attribute__((constructor)) static void register_##name(void)                \
    {                                                                             \
        unit_register((struct CMUnitTest){#name, name, set_up, tear_down, NULL}); \
    }                                                                             \
    static void name(void **state __attribute__((unused)))

/* Both expect a `struct error error` in scope. */
#define assert_ok(call) unit_check_ok((call), &error, __FILE__, __LINE__)
#define assert_fails(call, words) unit_check_fails((call), &error, (words), __FILE__, __LINE__)

static inline void unit_check_ok(int result, const struct error *error, const char *file, int line)
{
    if (result < 0) {
        fail_msg("%s:%d: failed with: %s", file, line, error->message);
    }
}

static inline void unit_check_fails(int result, const struct error *error, const char *words,
                                    const char *file, int line)
{
    if (result >= 0) {
        fail_msg("%s:%d: succeeded, but should fail with: %s", file, line, words);
    } else if (strstr(error->message, words) == NULL) {
        fail_msg("%s:%d: \"%s\" lacks \"%s\"", file, line, error->message, words);
    }
}

/* A repeatable number in [0, bound), for property tests. */
static inline uint32_t unit_random(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(((*seed >> 32) * bound) >> 32);
}
