#include "agentd/state/log_sink.h"

#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/evidence/lines.h"
#include "common/evidence/log.h"
#include "common/evidence/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

enum {
    COPY_STEP = 8 << 20,
    PART_LIMIT = 7680, /* With its heading, under the 8,096 bytes at which rsyslog cuts. */
    SYSLOG_PATIENCE_S = 5,
};

int sink_copy_open(struct sink_copy *copy, const char *logs, const struct public_key *key,
                   struct error *error)
{
    AUTO_FREE char *log_path = logs_path(logs, copy->session, LOGS_LOG);
    AUTO_FREE char *seal_path = logs_path(logs, copy->session, LOGS_SEAL);
    copy->log = open(log_path, O_RDONLY | O_CLOEXEC);
    if (copy->log < 0) {
        return error_errno(error, "cannot open %s", log_path);
    }
    if (file_read(seal_path, SEAL_LIMIT, &copy->envelope, error) < 0) {
        return -1;
    }
    struct verdict verdict = {0};
    const struct log_seal seal = {
        .session = copy->session,
        .envelope = buffer_text(&copy->envelope),
        .envelope_length = copy->envelope.length,
        .trusted = key,
    };
    if (log_verify(copy->log, &seal, &verdict, error) < 0) {
        return -1;
    }
    if (verdict.kind != VERDICT_INTACT) {
        return error_set(error, "session %s does not verify: %s", copy->session,
                         verdict.reason.message);
    }
    return 0;
}

void sink_copy_finish(struct sink_copy *copy)
{
    fd_close(&copy->log);
    buffer_finish(&copy->envelope);
}

static bool is_cancelled(const struct sink_copy *copy)
{
    bool hung_up = poll(&(struct pollfd){copy->requester, POLLRDHUP, 0}, 1, 0) > 0;
    errno = ECANCELED;
    return hung_up;
}

/* False leaves the cause in errno. */
static bool fill_file(int file, const struct sink_copy *copy)
{
    ssize_t count = 1;
    while (count > 0 && !is_cancelled(copy)) {
        count = TEMP_FAILURE_RETRY(sendfile(file, copy->log, NULL, COPY_STEP));
    }
    return count == 0 && fchmod(file, copy->mode) == 0 && fsync(file) == 0;
}

/* Others may write to the directory, so no existing name in it is ever opened. */
static int write_directory(const char *directory, const struct sink_copy *copy, struct error *error)
{
    AUTO_FREE char *draft = xasprintf("%s/.%s-XXXXXX", directory, copy->session);
    AUTO_FREE char *log_path = xasprintf("%s/%s.jsonl", directory, copy->session);
    AUTO_FREE char *seal_path = xasprintf("%s/%s.seal.json", directory, copy->session);
    AUTO_CLOSE int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) {
        return error_errno(error, "cannot make a file in %s", directory);
    }
    if (!fill_file(file, copy) || rename(draft, log_path) < 0) {
        error_errno(error, "cannot write %s", log_path);
        unlink(draft);
        return -1;
    }
    return file_replace(seal_path, copy->envelope.data, copy->envelope.length, copy->mode, error);
}

struct syslog {
    const char *path;
    int socket;
    bool is_stream;
    const struct sink_copy *copy;
};

static bool connect_as(struct syslog *syslog, int type, const struct sockaddr_un *address)
{
    const struct timeval patience = {.tv_sec = SYSLOG_PATIENCE_S};
    fd_close(&syslog->socket);
    syslog->socket = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    syslog->is_stream = type == SOCK_STREAM;
    return syslog->socket >= 0 &&
           setsockopt(syslog->socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
           connect(syslog->socket, (const struct sockaddr *)address, sizeof(*address)) == 0;
}

static int open_syslog(struct syslog *syslog, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!text_copy(address.sun_path, sizeof(address.sun_path), syslog->path)) {
        return error_set(error, "%s is too long a name for a socket", syslog->path);
    }
    if (connect_as(syslog, SOCK_DGRAM, &address) ||
        (errno == EPROTOTYPE && connect_as(syslog, SOCK_STREAM, &address))) {
        return 0;
    }
    return error_errno(error, "cannot reach syslog at %s", syslog->path);
}

static int send_message(const struct syslog *syslog, const struct buffer *message,
                        struct error *error)
{
    for (size_t sent = 0; sent < message->length;) {
        ssize_t count = is_cancelled(syslog->copy)
                            ? -1
                            : TEMP_FAILURE_RETRY(send(syslog->socket, message->data + sent,
                                                      message->length - sent, MSG_NOSIGNAL));
        if (count < 0 && errno == EAGAIN) {
            return error_set(error, "syslog at %s has stopped reading", syslog->path);
        }
        if (count < 0) {
            return error_errno(error, "cannot write to syslog at %s", syslog->path);
        }
        sent += (size_t)count;
    }
    return 0;
}

/* The heading of syslog(3), which is the one that every daemon reads from a local socket. */
static void append_heading(struct buffer *message)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    time_t now = time(NULL);
    struct tm local = {0};
    localtime_r(&now, &local);
    buffer_printf(message, "<%d>%.3s %2d %02d:%02d:%02d chock[%d]: ", LOG_AUTHPRIV | LOG_INFO,
                  &months[3 * (size_t)local.tm_mon], local.tm_mday, local.tm_hour, local.tm_min,
                  local.tm_sec, getpid());
}

/* A part that is continued ends in a backslash, since daemons trim white space from the end. */
static int send_line(const struct syslog *syslog, const char *label, const char *text,
                     size_t length, struct error *error)
{
    for (unsigned part = 1; length > 0; part++) {
        size_t taken = length < PART_LIMIT ? length : PART_LIMIT;
        while (taken < length && taken > 1 && ((unsigned char)text[taken] & 0xC0) == 0x80) {
            taken--;
        }
        AUTO_BUFFER struct buffer message = {0};
        append_heading(&message);
        buffer_printf(&message, "%s %s.%u %.*s%s%s", syslog->copy->session, label, part, (int)taken,
                      text, taken < length ? "\\" : "", syslog->is_stream ? "\n" : "");
        if (send_message(syslog, &message, error) < 0) {
            return -1;
        }
        text += taken;
        length -= taken;
    }
    return 0;
}

static int send_all(const struct syslog *syslog, struct error *error)
{
    AUTO_LINES struct lines lines = {.fd = syslog->copy->log};
    for (int64_t number = 1;; number++) {
        struct line line;
        if (lines_next(&lines, &line, error) < 0) {
            return -1;
        }
        if (line.kind != LINE_WHOLE) {
            break;
        }
        AUTO_FREE char *label = xasprintf("%" PRId64, number);
        if (send_line(syslog, label, line.text, line.length, error) < 0) {
            return -1;
        }
    }
    const char *envelope = buffer_text(&syslog->copy->envelope);
    return send_line(syslog, "seal", envelope, strcspn(envelope, "\n"), error);
}

int sink_prepare(const struct policy_sink *sink, mode_t mode, struct error *error)
{
    if (sink->kind == POLICY_SINK_SYSLOG) {
        struct syslog syslog = {.path = sink->path, .socket = -1};
        int result = open_syslog(&syslog, error);
        fd_close(&syslog.socket);
        return result;
    }
    mode_t searchable = (mode & 0444) >> 2;
    if (directory_make(sink->path, mode | searchable, error) < 0) {
        return -1;
    }
    return access(sink->path, W_OK) < 0 ? error_errno(error, "cannot write to %s", sink->path) : 0;
}

int sink_write(const struct policy_sink *sink, const struct sink_copy *copy, struct error *error)
{
    if (lseek(copy->log, 0, SEEK_SET) < 0) {
        return error_errno(error, "cannot read the log of session %s", copy->session);
    }
    if (sink->kind == POLICY_SINK_DIRECTORY) {
        return write_directory(sink->path, copy, error);
    }
    struct syslog syslog = {.path = sink->path, .socket = -1, .copy = copy};
    int result = open_syslog(&syslog, error) < 0 ? -1 : send_all(&syslog, error);
    fd_close(&syslog.socket);
    return result;
}
