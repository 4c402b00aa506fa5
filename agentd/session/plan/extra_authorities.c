#include "agentd/session/plan/extra_authorities.h"

#include "common/base/file.h"
#include "common/base/path.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BUNDLE "/etc/chock-authorities.pem"
#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum { FILE_LIMIT = 8 << 20 };

static const char *const variables[] = {
    "SSL_CERT_FILE",     "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO",      "PIP_CERT",
    "CARGO_HTTP_CAINFO",
};

static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt"};

/* A variable that points nowhere is ignored by the tools too. */
static void append_certificates(const char *path, struct buffer *bundle)
{
    struct error unreadable = {0};
    AUTO_BUFFER struct buffer text = {0};
    file_read(path, FILE_LIMIT, &text, &unreadable);
    const char *end = buffer_text(&text);
    for (const char *begin = strstr(end, BEGIN); begin != NULL; begin = strstr(end, BEGIN)) {
        end = strstr(begin + strlen(BEGIN), "-----");
        if (end == NULL) {
            break;
        }
        buffer_append(bundle, begin, (size_t)(end - begin));
        buffer_append_text(bundle, END "\n");
    }
}

int extra_authorities_add_to_plan(const char *directory, const char *authority,
                                  struct sandbox_plan *plan, struct strings *environment,
                                  struct error *error)
{
    AUTO_STRINGS struct strings files = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(variables); index++) {
        const char *value = getenv(variables[index]);
        if (value != NULL && value[0] == '/') {
            strings_add_unique(&files, value);
        }
    }
    if (files.count == 0 && authority == NULL) {
        return 0;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(system_bundles); index++) {
        strings_add_unique(&files, system_bundles[index]);
    }
    AUTO_BUFFER struct buffer bundle = {0};
    for (size_t index = 0; index < files.count; index++) {
        append_certificates(files.items[index], &bundle);
    }
    buffer_append_text(&bundle, authority != NULL ? authority : "");
    AUTO_FREE char *path = path_join(directory, "authorities.pem");
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    plan_add(plan, PLAN_READ, BUNDLE, path);
    for (size_t index = 0; index < ARRAY_LENGTH(variables); index++) {
        strings_set_value(environment, variables[index], BUNDLE);
    }
    return fd_write_all(fd, buffer_text(&bundle), bundle.length, error);
}
