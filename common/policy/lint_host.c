/* An action names a host last label first. This finds the hosts that were written in other ways. */
#include "common/policy/lint_action.h"

#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/host.h"
#include "common/policy/suffix.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BACKWARDS "an action names a host last label first"

/* What follows the family in a pattern. */
struct spelling {
    char *labels; /* In lower case, and in the order written. */
    bool has_star;
    uint16_t port;
    const char *slip; /* The first thing wrong that had to be set aside to get this far. */
};

static void spelling_finish(struct spelling *spelling)
{
    free(spelling->labels);
}

static void note_slip(struct spelling *spelling, const char *slip)
{
    spelling->slip = spelling->slip != NULL ? spelling->slip : slip;
}

static size_t count_labels(const char *labels)
{
    size_t count = 1;
    for (const char *dot = strchr(labels, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        count++;
    }
    return count;
}

static bool is_four_numbers(const char *labels)
{
    return labels[strspn(labels, "0123456789.")] == '\0' && count_labels(labels) == 4;
}

/* Any other number is more likely part of the name, as in 163.com. */
static bool ends_in_web_port(const char *labels)
{
    uint16_t port = action_port(labels);
    return port == 22 || port == 80 || port == 443 || port == 8080 || port == 8443;
}

static void take_port(const char *family, struct spelling *spelling)
{
    char *labels = spelling->labels;
    char *dot = strrchr(labels, '.');
    if (dot == NULL || !action_ends_in_digits(labels)) {
        return;
    }
    bool is_fetch = text_equal(family, ACTION_FETCH);
    if (is_fetch || spelling->has_star || spelling->port != 0) {
        if (is_four_numbers(labels) || !ends_in_web_port(labels)) {
            return;
        }
        note_slip(spelling, is_fetch ? "net.fetch is named without a port"
                                     : "a port comes last, with nothing below it");
        spelling->has_star = false;
    } else if (is_four_numbers(labels) ||
               (count_labels(labels) == 2 &&
                (text_starts_with(labels, "com.") || text_starts_with(labels, "org.")))) {
        note_slip(spelling, "final digits are always a port");
        return;
    } else if (action_port(labels) == 0) {
        note_slip(spelling, "final digits are always a port, from 1 to 65535");
        /* As in 0.pool.example.org. */
        if (text_equal(dot, ".0")) {
            return;
        }
    }
    spelling->port = action_port(labels);
    *dot = '\0';
}

static struct spelling read_spelling(const char *family, const char *text)
{
    struct spelling spelling = {.has_star = text_ends_with(text, ".*")};
    char *labels = xstrndup(text, strlen(text) - (spelling.has_star ? 2 : 0));
    /* Only an IPv6 address has a colon, and it has two. */
    if (strpbrk(labels, "/[") != NULL ||
        (strchr(labels, ':') != NULL && strchr(labels, ':') == strrchr(labels, ':'))) {
        note_slip(&spelling, "an action holds no URL, brackets or HOST:PORT");
        AUTO_FREE char *url = xasprintf("%s%s", strstr(labels, "://") ? "" : "any://", labels);
        struct policy_hosts hosts;
        if (policy_hosts_from_url(url, &hosts, &(struct error){0}) == 0) {
            text_replace(&labels, hosts.host.name);
            spelling.port = strstr(text, "://") != NULL && hosts.port == 443 ? 0 : hosts.port;
        }
    }
    for (char *letter = labels; *letter != '\0'; letter++) {
        if (isupper((unsigned char)*letter)) {
            note_slip(&spelling, "an action names a host in lower case");
            *letter = (char)tolower((unsigned char)*letter);
        }
    }
    spelling.labels = labels;
    take_port(family, &spelling);
    return spelling;
}

static bool is_local_network(const char *address)
{
    return text_starts_with(address, "10.0.") || text_starts_with(address, "127.0.") ||
           text_starts_with(address, "169.254.") || text_starts_with(address, "172.16.") ||
           text_starts_with(address, "192.168.");
}

static bool is_private_address(const char *address)
{
    unsigned long second = text_starts_with(address, "172.") ? strtoul(address + 4, NULL, 10) : 0;
    return is_local_network(address) || text_starts_with(address, "10.") ||
           (second >= 16 && second <= 31);
}

/* Many words are endings too, but hosts like wiki.corp and docs.rs far outnumber their reverses. */
static bool is_word_and_ending(const char *labels)
{
    size_t word = strcspn(labels, ".");
    bool is_private =
        suffix_quick_rank_of(labels) == SUFFIX_KNOWN && !text_ends_with(labels, ".example");
    return count_labels(labels) == 2 &&
           (is_private ||
            (word > 2 && strlen(labels + word + 1) == 2 && suffix_rank_of(labels) != SUFFIX_NONE));
}

/* Whether the labels are surely a host as people write it, and not `backwards` as actions do. */
static bool is_forwards(const char *labels, const struct policy_host *backwards)
{
    if (backwards->is_address) {
        return is_local_network(labels) && !is_local_network(backwards->name) &&
               !text_starts_with(backwards->name, "10.");
    }
    /* Most rules are settled here, so that a session starts without loading the list. */
    enum suffix_rank rank = suffix_quick_rank_of(backwards->name);
    if (strchr(labels, '.') == NULL ||
        (rank != SUFFIX_NONE && rank >= suffix_quick_rank_of(labels))) {
        return false;
    }
    enum suffix_rank as_written = suffix_rank_of(labels);
    rank = suffix_rank_of(backwards->name);
    return (as_written > rank || (as_written == rank && is_word_and_ending(labels))) &&
           !suffix_is_public(backwards->name);
}

static struct lint_fault offer(const char *why, const char *family, struct policy_hosts meant)
{
    struct lint_fault fault = {.why = xstrdup(why)};
    if (meant.host.is_loopback && !text_equal(family, ACTION_FETCH)) {
        policy_host_parse("localhost", &meant.host, &(struct error){0});
    }
    meant.with_subdomains &= !meant.host.is_address && !meant.host.is_loopback;
    /* A .host is about connections, and would not name an endpoint. */
    fault.host = text_equal(family, ACTION_ENDPOINT) ? NULL : policy_hosts_text(&meant);
    meant.port = text_equal(family, ACTION_FETCH) || meant.with_subdomains ? 0 : meant.port;
    fault.action = policy_hosts_action(family, &meant);
    return fault;
}

struct lint_fault lint_host(const char *pattern)
{
    const char *family = action_host_family(pattern);
    const char *text = pattern + strlen(family) + 1;
    if (text_equal(text, "*")) {
        return (struct lint_fault){0};
    }
    CLEANUP(spelling_finish) struct spelling spelling = read_spelling(family, text);
    const char *labels = spelling.labels;
    struct policy_hosts meant = {.with_subdomains = spelling.has_star, .port = spelling.port};
    struct policy_host forwards;
    struct error problem = {0};
    bool reads = policy_host_from_labels(labels, strlen(labels), &meant.host);
    if (policy_host_parse(labels, &forwards, &problem) == 0 &&
        (!reads || strstr(text, "://") != NULL || is_forwards(labels, &meant.host))) {
        meant.host = forwards;
        note_slip(&spelling,
                  strchr(labels, '.') != NULL ? BACKWARDS : "an address has its shortest spelling");
    } else if (!reads) {
        bool is_numeric = labels[strspn(labels, "0123456789.")] == '\0';
        return (struct lint_fault){
            .why =
                xstrdup(is_numeric ? "an action names a whole host, and not a range or a port alone"
                                   : problem.message)};
    } else if (meant.host.is_loopback && text_equal(family, ACTION_CONNECT) &&
               !text_equal(meant.host.name, "localhost")) {
        note_slip(&spelling, "every address of the loopback is called localhost");
    } else if (!spelling.has_star && strchr(labels, '.') == NULL &&
               suffix_quick_rank_of(labels) >= SUFFIX_COMMON) {
        meant.with_subdomains = true;
        note_slip(&spelling, "a name without a star is one host");
    }
    return spelling.slip != NULL ? offer(spelling.slip, family, meant) : (struct lint_fault){0};
}

char *lint_host_if_doubtful(const char *pattern)
{
    AUTO_LINT_FAULT struct lint_fault fault = lint_host(pattern);
    const char *family = action_host_family(pattern);
    CLEANUP(spelling_finish)
    struct spelling spelling = read_spelling(family, pattern + strlen(family) + 1);
    const char *labels = spelling.labels;
    struct policy_hosts read = {.with_subdomains = spelling.has_star, .port = spelling.port};
    if (fault.why != NULL || !policy_host_from_labels(labels, strlen(labels), &read.host) ||
        text_equal(read.host.name, labels)) {
        return NULL;
    }
    if (read.host.is_address) {
        bool is_doubtful = is_private_address(labels) && !is_private_address(read.host.name);
        read.with_subdomains = false;
        return is_doubtful ? policy_hosts_text(&read) : NULL;
    }
    if (is_word_and_ending(read.host.name) || suffix_rank_of(labels) == SUFFIX_NONE ||
        suffix_rank_of(labels) != suffix_rank_of(read.host.name) ||
        suffix_quick_rank_of(read.host.name) == SUFFIX_KNOWN || suffix_is_public(read.host.name)) {
        return NULL;
    }
    return policy_hosts_text(&read);
}
