#include "common/base/parallel.h"

#include "tests/unit/unit.h"

#include <stdatomic.h>

enum { PIECES = 1000 };

struct tally {
    atomic_int runs[PIECES];
    size_t first_failure;
};

static int count_run(void *context, size_t index, struct error *error)
{
    struct tally *tally = context;
    tally->runs[index]++;
    return index >= tally->first_failure ? error_set(error, "piece %zu.", index) : 0;
}

TEST(every_piece_runs_once)
{
    static const size_t counts[] = {0, 1, 2, PIECES};
    for (size_t position = 0; position < ARRAY_LENGTH(counts); position++) {
        struct error error = {0};
        struct tally tally = {.first_failure = PIECES};
        assert_ok(parallel_run(counts[position], count_run, &tally, &error));
        for (size_t index = 0; index < PIECES; index++) {
            assert_int_equal(tally.runs[index], index < counts[position]);
        }
    }
}

TEST(the_lowest_failure_is_reported_and_stops_the_rest)
{
    for (size_t first = 0; first < PIECES / 2; first += 7) {
        struct error error = {0};
        struct tally tally = {.first_failure = first};
        AUTO_FREE char *expected = xasprintf("piece %zu.", first);
        assert_fails(parallel_run(PIECES, count_run, &tally, &error), expected);
        for (size_t index = 0; index <= first; index++) {
            assert_int_equal(tally.runs[index], 1);
        }
        assert_int_equal(tally.runs[PIECES - 1], 0);
    }
}
