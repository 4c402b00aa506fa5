/* Runs every TEST that is linked into the program. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#define MOST_TESTS 256

static struct CMUnitTest tests[MOST_TESTS];
static size_t count;

void unit_register(struct CMUnitTest test)
{
    if (count == MOST_TESTS) {
        abort();
    }
    tests[count++] = test;
}

int main(void)
{
    return _cmocka_run_group_tests("tests", tests, count, NULL, NULL);
}
