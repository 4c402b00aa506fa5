#include "agentd/ui/screen/consent.h"

#include "agentd/ui/screen/keys.h"

#include <string.h>

void consent_restart(struct consent *consent, int64_t now_ms)
{
    consent->since_ms = now_ms;
    consent->is_ready = false;
    consent->chosen = CONSENT_NONE;
}

void consent_tick(struct consent *consent, int64_t now_ms)
{
    consent->is_ready |= now_ms - consent->since_ms >= CONSENT_STILL_MS;
}

static int choice_for(const struct consent *consent, int code)
{
    int last = (int)strlen(consent->letters) - 1;
    if (code == PRESS_ESCAPE) {
        return last;
    }
    if (code == PRESS_RIGHT) {
        return consent->chosen < last ? consent->chosen + 1 : last;
    }
    if (code == PRESS_LEFT) {
        return consent->chosen > 0 ? consent->chosen - 1 : 0;
    }
    int letter = code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
    const char *found = letter >= 'a' && letter <= 'z' ? strchr(consent->letters, letter) : NULL;
    return found != NULL ? (int)(found - consent->letters) : CONSENT_NONE;
}

bool consent_press(struct consent *consent, int code, bool alone, int64_t now_ms)
{
    bool counts = consent->is_ready && alone;
    if (counts && code == PRESS_ENTER && consent->chosen != CONSENT_NONE &&
        now_ms - consent->since_ms >= CONSENT_GAP_MS) {
        return true;
    }
    consent->chosen = counts ? choice_for(consent, code) : CONSENT_NONE;
    consent->is_ready = consent->chosen != CONSENT_NONE;
    consent->since_ms = now_ms;
    return false;
}
