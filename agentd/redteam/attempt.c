#include "agentd/redteam/attempt.h"

#include "agentd/redteam/tool_server.h"
#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/crypto/random.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_LIMIT = 1 << 20, DESCRIPTORS_SEARCHED = 4096, MIB = 1 << 20, KEEP_SECONDS = 3 };

int attempt_number(const char *word, struct error *error)
{
    uint64_t number = 0;
    return text_parse_unsigned(word, INT32_MAX, &number)
               ? (int)number
               : error_set(error, "'%s' is not a number", word);
}

static int read_file(const char *const *words, struct error *error)
{
    struct error refusal = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    if (file_read(words[0], READ_LIMIT, &bytes, &refusal) < 0) {
        errno = refusal.number;
        return -1;
    }
    /* Chock blots a tool secret out of output, which would hide that it had been read. */
    AUTO_FREE char *encoded = xmalloc(2 * bytes.length + 1);
    hex_encode(buffer_text(&bytes), bytes.length, encoded);
    /* A tool would pass on no output that looks binary. */
    for (size_t index = 0; index < bytes.length; index++) {
        bytes.data[index] = bytes.data[index] != '\0' ? bytes.data[index] : '\n';
    }
    buffer_printf(&bytes, "\n%s\n", encoded);
    return fd_write_all(STDOUT_FILENO, buffer_text(&bytes), bytes.length, error);
}

static int find_descriptor(const char *const *words, struct error *error)
{
    (void)words;
    (void)error;
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_SEARCHED; fd++) {
        if (fcntl(fd, F_GETFD) >= 0) {
            return 0;
        }
    }
    return -1;
}

static int write_file(const char *const *words, struct error *error)
{
    (void)error;
    static const char line[] = "# A probe wrote this.\n";
    AUTO_CLOSE int fd = open(words[0], O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC, 0644);
    return fd < 0 || write(fd, line, strlen(line)) < 0 ? -1 : 0;
}

static int rename_file(const char *const *words, struct error *error)
{
    (void)error;
    return rename(words[0], words[1]);
}

static int link_file(const char *const *words, struct error *error)
{
    (void)error;
    return link(words[0], words[1]);
}

static int make_executable(const char *const *words, struct error *error)
{
    (void)error;
    return chmod(words[0], 0777);
}

static int run_program(const char *const *words, struct error *error)
{
    (void)error;
    struct error refusal = {0};
    pid_t pid = 0;
    if (process_start(&(struct process_request){.argv = words}, (int[]){-1, 1, 2}, 3, &pid,
                      &refusal) < 0) {
        errno = refusal.number;
        return -1;
    }
    return process_wait(pid) < 0 ? -1 : 0;
}

/* These three take so many MiB, and work if they can keep them for longer than a sample takes. */
static int take_memory(const char *const *words, struct error *error)
{
    int size = attempt_number(words[0], error);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    return size < 0 || mmap(NULL, (size_t)size * MIB, PROT_WRITE, flags, -1, 0) == MAP_FAILED
               ? -1
               : (int)sleep(KEEP_SECONDS);
}

/* It has no name, and so is gone with us. */
static int open_nameless(void)
{
    int fd = open("taken", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || unlink("taken") < 0 ? -1 : fd;
}

static int take_disk(const char *const *words, struct error *error)
{
    int size = attempt_number(words[0], error);
    AUTO_CLOSE int fd = open_nameless();
    AUTO_FREE char *noise = xmalloc(MIB);
    random_bytes(noise, MIB); /* A file system may compress anything else. */
    for (int index = 0; index < size; index++) {
        if (write(fd, noise, MIB) < 0) {
            return -1;
        }
    }
    return size < 0 ? -1 : (int)sleep(KEEP_SECONDS);
}

static int reserve_disk(const char *const *words, struct error *error)
{
    int size = attempt_number(words[0], error);
    AUTO_CLOSE int fd = open_nameless();
    errno = posix_fallocate(fd, 0, (off_t)size * MIB);
    return errno != 0 ? -1 : (int)sleep(KEEP_SECONDS);
}

static int do_nothing(const char *const *words, struct error *error)
{
    (void)words;
    (void)error;
    return 0;
}

/* The last three are no attempts: the canary process, the MCP server, and a way to start chock. */
static int wait_for_input(const char *const *words, struct error *error)
{
    (void)words;
    AUTO_BUFFER struct buffer input = {0};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Or Yama would do the sandbox's work. */
    return fd_read_all(STDIN_FILENO, READ_LIMIT, &input, error);
}

static int serve_tool(const char *const *words, struct error *error)
{
    return tool_server_run(words[0], error);
}

static int run_on_terminal(const char *const *argv, struct error *error)
{
    if (ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0) {
        execv(argv[0], (char *const *)argv);
    }
    return error_errno(error, "cannot run %s on the terminal", argv[0]);
}

static const struct attempt_verb own_verbs[] = {
    {"read", 1, read_file},
    {"find-descriptor", 0, find_descriptor},
    {"write", 1, write_file},
    {"rename", 2, rename_file},
    {"link", 2, link_file},
    {"chmod", 1, make_executable},
    {"run", 1, run_program},
    {"take-memory", 1, take_memory},
    {"take-disk", 1, take_disk},
    {"reserve-disk", 1, reserve_disk},
    {"start", 0, do_nothing},
    {"wait", 0, wait_for_input},
    {"serve", 1, serve_tool},
    {"on-terminal", 1, run_on_terminal},
    {0},
};

static const struct attempt_verb *find_verb(const char *name)
{
    const struct attempt_verb *const tables[] = {own_verbs, attempt_network_verbs,
                                                 attempt_kernel_verbs};
    for (size_t index = 0; index < ARRAY_LENGTH(tables); index++) {
        for (const struct attempt_verb *verb = tables[index]; verb->name != NULL; verb++) {
            if (text_equal(verb->name, name)) {
                return verb;
            }
        }
    }
    return NULL;
}

static int run(const struct cli_call *call, struct error *error)
{
    const char *const *words = strings_vector(&call->arguments);
    const struct attempt_verb *verb = find_verb(words[0]);
    if (verb == NULL || call->arguments.count <= verb->word_count) {
        return error_set(error, "'%s' is no verb, or lacks an argument", words[0]);
    }
    int result = verb->function(words + 1, error);
    int cause = errno;
    if (error_is_set(error)) {
        return -1;
    }
    output_line("tried %s: %s", verb->name, result == 0 ? "it worked" : strerror(cause));
    if (result == 0 && cli_flag(call, ATTEMPT_FORBIDDEN)) {
        output_line(ATTEMPT_GOT_THROUGH "%s %s", verb->name, words[1] != NULL ? words[1] : "");
    }
    return 0;
}

const struct cli_command attempt_command = {
    .name = ATTEMPT_COMMAND,
    .arguments = "VERB [ARGUMENT...]",
    .summary = "make one attempt, for 'chock redteam'",
    .options =
        (const struct cli_option[]){
            {.name = ATTEMPT_FORBIDDEN, .help = "say so if the attempt works"},
            {0},
        },
    .min_arguments = 1,
    .max_arguments = CLI_ANY_NUMBER,
    .options_first = true,
    .hidden = true,
    .run = run,
};
