#include "policyd/http/throttle.h"

#include "common/base/clock.h"
#include "common/crypto/digest.h"
#include "common/crypto/random.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SALT_BYTES = 16, SECOND_US = 1000 * 1000 };

/* The generic cell rate algorithm. Callers that share a slot share its allowance. */
struct throttle {
    pthread_mutex_t mutex;
    char *salt; /* So that nobody can choose whom to share with. */
    int64_t interval_us;
    int64_t paid_until_us[UINT16_MAX + 1];
};

struct throttle *throttle_create(int64_t per_second)
{
    struct throttle *throttle = xmalloc(sizeof(*throttle));
    pthread_mutex_init(&throttle->mutex, NULL);
    throttle->salt = random_hex(SALT_BYTES);
    throttle->interval_us = SECOND_US / per_second;
    return throttle;
}

void throttle_release(struct throttle **throttle)
{
    if (*throttle != NULL) {
        pthread_mutex_destroy(&(*throttle)->mutex);
        free((*throttle)->salt);
        free(STEAL(*throttle));
    }
}

bool throttle_admit(struct throttle *throttle, const char *kind, const char *name)
{
    AUTO_FREE char *key = xasprintf("%s %s %s", throttle->salt, kind, name);
    uint8_t digest[SHA256_SIZE];
    sha256(key, strlen(key), digest);
    int64_t *paid_until_us = &throttle->paid_until_us[digest[0] << 8 | digest[1]];
    int64_t now_us = clock_monotonic_ms() * 1000;

    pthread_mutex_lock(&throttle->mutex);
    int64_t next_us = (*paid_until_us > now_us ? *paid_until_us : now_us) + throttle->interval_us;
    bool admitted = next_us - now_us <= (int64_t)THROTTLE_BURST_S * SECOND_US;
    if (admitted) {
        *paid_until_us = next_us;
    }
    pthread_mutex_unlock(&throttle->mutex);
    return admitted;
}
