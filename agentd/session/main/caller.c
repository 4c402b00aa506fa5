#include "agentd/session/main/caller.h"

#include "agentd/state/managed.h"
#include "common/base/text.h"

#include <limits.h>
#include <sys/socket.h>

/*
 * The monitor starts us in secure-execution mode, so whatever asks secure_getenv sees none of the
 * caller's variables. These are for the code that asks getenv: glibc, which clears its own only
 * as a program starts, NSS modules, and libcurl with all that it links.
 */
static const char *const withheld_prefixes[] = {
    "GCONV_",  "GETCONF_",  "GLIBC_",   "LD_",    "LOCPATH=",    "MALLOC_",      "NLSPATH=",
    "TZDIR=",  "NIS_",      "NSS_",     "_NSS_",  "RES_",        "HOSTALIASES=", "LOCALDOMAIN=",
    "RESOLV_", "SSS_",      "SYSTEMD_", "GNUTLS", "OPENSSL_",    "SSL_CERT_",    "SSLKEYLOGFILE=",
    "CURL_",   "QLOGDIR=",  "NETTLE_",  "KRB5",   "GSS_",        "P11_KIT_",     "SASL_",
    "LDAPRC=", "LDAPCONF=", "LDAPTLS_", "NTLM",   "CTLOG_FILE=", "RANDFILE=",    "CHARSET",
};

int caller_become(int channel, struct error *error)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    socklen_t groups_size = NGROUPS_MAX * sizeof(gid_t);
    AUTO_FREE gid_t *groups = xcalloc(NGROUPS_MAX, sizeof(gid_t));
    if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        getsockopt(channel, SOL_SOCKET, SO_PEERGROUPS, groups, &groups_size) < 0) {
        return error_errno(error, "cannot tell who is connected");
    }
    return managed_become((struct managed_account){peer.uid, peer.gid}, groups,
                          groups_size / sizeof(gid_t), error);
}

static bool is_withheld(const char *variable)
{
    for (size_t index = 0; index < ARRAY_LENGTH(withheld_prefixes); index++) {
        if (text_starts_with(variable, withheld_prefixes[index])) {
            return true;
        }
    }
    return false;
}

void caller_restrict_environment(struct strings *environment)
{
    AUTO_STRINGS struct strings given = *environment;
    *environment = (struct strings){0};
    for (size_t index = 0; index < given.count; index++) {
        if (!is_withheld(given.items[index])) {
            strings_add(environment, given.items[index]);
        }
    }
}
