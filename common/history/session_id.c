#include "common/history/session_id.h"

#include "common/crypto/random.h"

#include <string.h>

#define LETTERS_PAST_HEX "ghjkmnpqrstvwxyz"

static const char alphabet[] = "0123456789abcdef" LETTERS_PAST_HEX;

void session_id_generate(char id[SESSION_ID_SIZE])
{
    uint8_t bytes[SESSION_ID_SIZE - 1];
    random_bytes(bytes, sizeof(bytes));
    id[0] = LETTERS_PAST_HEX[bytes[0] % 16];
    for (size_t index = 1; index < sizeof(bytes); index++) {
        id[index] = alphabet[bytes[index] % 32];
    }
    id[sizeof(bytes)] = '\0';
}

bool session_id_is_valid(const char *text)
{
    return text != NULL && strspn(text, alphabet) == SESSION_ID_SIZE - 1 &&
           text[SESSION_ID_SIZE - 1] == '\0' && strchr(LETTERS_PAST_HEX, text[0]) != NULL;
}
