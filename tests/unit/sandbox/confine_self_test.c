/* Each attempt runs in a child, first free and then confined, against canaries that the test made.
 */
#include "common/base/file.h"
#include "common/base/process.h"
#include "sandbox/confine_self.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static pid_t tester;

static bool writes_inside(void)
{
    return open("own/new", O_WRONLY | O_CREAT, 0600) >= 0;
}
static bool writes_outside(void)
{
    return open("canary", O_WRONLY) >= 0;
}
static bool reads_outside(void)
{
    return open("canary", O_RDONLY) >= 0;
}
static bool changes_a_mode(void)
{
    return chmod("canary", 0600) == 0;
}
static bool changes_an_access_list(void)
{
    return setxattr("canary", "system.posix_acl_access", "", 0, 0) == 0;
}
static bool makes_a_link(void)
{
    return symlink("../canary", "own/link") == 0 || errno == EEXIST;
}
static bool signals(void)
{
    return kill(tester, 0) == 0;
}
static bool aims_a_signal(void)
{
    return fcntl(open("/dev/urandom", O_RDONLY), F_SETOWN, tester) == 0;
}
static bool makes_a_socket(void)
{
    return socket(AF_INET, SOCK_STREAM, 0) >= 0;
}
static bool runs_a_program(void)
{
    return execl("/bin/true", "true", NULL) == 0;
}
static void *idle(void *nothing)
{
    return nothing;
}

static bool starts_a_thread(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, idle, NULL) == 0 && pthread_join(thread, NULL) == 0;
}

static bool forks(void)
{
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    return child > 0;
}

static bool succeeds(bool (*attempt)(void), const struct self_limits *limits)
{
    pid_t child = fork();
    if (child == 0) {
        _exit(limits != NULL && confine_self(limits, &(struct error){0}) < 0 ? 2 : !attempt());
    }
    int status = process_wait(child);
    assert_in_range(status, 0, 1);
    return status == 0;
}

TEST(a_confined_process_keeps_only_what_it_asked_for)
{
    static const struct {
        bool (*attempt)(void);
        bool without_network;
        bool with_network;
    } cases[] = {
        {writes_inside, true, true},    {makes_a_socket, false, true},
        {starts_a_thread, false, true}, {writes_outside, false, false},
        {reads_outside, false, false},  {changes_a_mode, false, false},
        {makes_a_link, false, false},   {signals, false, false},
        {forks, false, false},          {runs_a_program, false, false},
        {aims_a_signal, false, false},  {changes_an_access_list, false, false},
    };
    struct error error = {0};
    char top[] = "/tmp/chock-confine-XXXXXX";
    AUTO_STRINGS struct strings own = {0};
    strings_add(&own, "own");
    tester = getpid();
    assert_true(mkdtemp(top) != NULL && chdir(top) == 0 && mkdir("own", 0700) == 0);
    assert_ok(file_create("canary", "", 0, 0600, &error));
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        bool (*attempt)(void) = cases[index].attempt;
        assert_true(succeeds(attempt, NULL));
        assert_int_equal(succeeds(attempt, &(struct self_limits){&own, false, 0}),
                         cases[index].without_network);
        assert_int_equal(succeeds(attempt, &(struct self_limits){&own, true, 0}),
                         cases[index].with_network);
    }
    assert_true(succeeds(signals, &(struct self_limits){&own, false, tester}));
    assert_ok(tree_remove(top, &error));
}
