#include "agentd/host/fleet/card_process.h"

#include "agentd/host/fleet/side_process.h"
#include "common/base/channel.h"
#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/card/token.h"

#include <pthread.h>
#include <stdlib.h>

#define CARD_OPENED "opened" /* {key, attestation} */
#define CARD_SIGN "sign"     /* {bytes}: the message, and in the answer its signature. */

enum { MESSAGE_LIMIT = 64 << 20 };

struct card_link {
    pthread_mutex_t lock;
    int channel;
};

static int send_bytes(int channel, const void *bytes, size_t length, struct error *error)
{
    AUTO_FREE char *text = base64_encode(bytes, length, BASE64_STANDARD);
    AUTO_JSON cJSON *body = message_body(CARD_SIGN);
    json_set_string(body, "bytes", text);
    return channel_send(channel, body, error);
}

static int receive_bytes(int channel, struct buffer *bytes, struct error *error)
{
    AUTO_MESSAGE struct message message = {0};
    if (channel_expect(channel, CARD_SIGN, MESSAGE_LIMIT, &message, error) < 0) {
        return -1;
    }
    return base64_decode(json_string_or(message.body, "bytes", ""), BASE64_STANDARD, bytes)
               ? 0
               : error_set(error, "a message to or from the card is malformed");
}

static void serve(int channel, const void *uri)
{
    struct error error = {0};
    AUTO_SIGNER struct signer *card = NULL;
    if (token_open(uri, NULL, &card, &error) < 0) {
        channel_send_error(channel, &error);
        return;
    }
    AUTO_FREE char *key = public_key_to_pem(signer_public_key(card));
    AUTO_JSON cJSON *opened = message_body(CARD_OPENED);
    json_set_string(opened, "key", key);
    json_set_strings(opened, "attestation", &signer_backend(card)->attestation);
    channel_send(channel, opened, &error);
    for (;; error_clear(&error)) {
        AUTO_BUFFER struct buffer message = {0};
        AUTO_BUFFER struct buffer signature = {0};
        if (receive_bytes(channel, &message, &error) < 0) {
            return;
        }
        if (signer_sign(card, message.data, message.length, &signature, &error) < 0 ||
            send_bytes(channel, signature.data, signature.length, &error) < 0) {
            channel_send_error(channel, &error);
        }
    }
}

static int sign(void *context, const void *message, size_t length, struct buffer *signature,
                struct error *error)
{
    struct card_link *link = context;
    pthread_mutex_lock(&link->lock);
    int result =
        send_bytes(link->channel, message, length, error) < 0
            ? error_wrap(error, "the process that holds the card has ended; restart chock-agentd")
            : receive_bytes(link->channel, signature, error);
    pthread_mutex_unlock(&link->lock);
    return result;
}

static void destroy(void *context)
{
    struct card_link *link = context;
    fd_close(&link->channel);
    free(link);
}

int card_process_open(const char *uri, struct signer **signer, struct error *error)
{
    struct signer_backend backend = {.sign = sign, .destroy = destroy};
    AUTO_MESSAGE struct message opened = {0};
    AUTO_CLOSE int channel = side_process_start("chock-card", serve, uri, error);
    if (channel < 0 || channel_expect(channel, CARD_OPENED, MESSAGE_LIMIT, &opened, error) < 0 ||
        public_key_from_pem(json_string_or(opened.body, "key", ""), &backend.key, error) < 0 ||
        json_need_strings(opened.body, "attestation", &backend.attestation, error) < 0) {
        return -1;
    }
    struct card_link *link = xmalloc(sizeof(*link));
    *link = (struct card_link){PTHREAD_MUTEX_INITIALIZER, fd_steal(&channel)};
    backend.context = link;
    *signer = signer_from_backend(&backend);
    return 0;
}
