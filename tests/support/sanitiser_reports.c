/*
 * Linked by tests/sanitise into the programs that it builds. A session process has no standard
 * error and the sandbox helper can reach no file, so each process maps REPORTS as it starts, and
 * whatever a sanitiser prints is copied there.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct reports {
    atomic_uint starts;
    atomic_uint length;
    char text[(1 << 20) - 8];
};

static struct reports *reports;

__attribute__((constructor)) static void map_reports(void)
{
    int fd = open(REPORTS, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        return;
    }
    void *shared = mmap(NULL, sizeof(*reports), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (shared != MAP_FAILED) {
        reports = shared;
        reports->starts++;
    }
}

/* It calls no function, since it runs inside the sanitiser. */
void __sanitizer_on_print(const char *text)
{
    for (; reports != NULL && *text != '\0'; text++) {
        unsigned offset = reports->length++;
        if (offset < sizeof(reports->text)) {
            reports->text[offset] = *text;
        }
    }
}

/* The leak checker has to trace its own process. */
int __lsan_is_turned_off(void)
{
    return prctl(PR_GET_DUMPABLE) != 1 || prctl(PR_GET_SECCOMP) != 0;
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}

/* With LOCPATH set, glibc leaks its copy of that path. */
const char *__lsan_default_suppressions(void)
{
    return "leak:argz_add_sep\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
