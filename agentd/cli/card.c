#include "agentd/cli/card.h"

#include "agentd/cli/secret_input.h"
#include "agentd/state/host_client.h"
#include "common/base/file.h"
#include "common/card/token.h"
#include "common/evidence/seal.h"

int card_sign_session(const struct session_record *record, const char *uri, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_DSSE struct dsse sealed = {0};
    AUTO_SIGNER struct signer *card = NULL;
    if (file_read(record->seal_path, SEAL_LIMIT, &text, error) < 0 ||
        dsse_parse(buffer_text(&text), text.length, &sealed, error) < 0 ||
        token_open(uri, secret_input_read, &card, error) < 0) {
        return -1;
    }
    AUTO_DSSE struct dsse offer;
    dsse_init(&offer, sealed.type, buffer_text(&sealed.payload), sealed.payload.length);
    if (dsse_sign(&offer, card, error) < 0) {
        return -1;
    }
    /* The host has the payload, and may need this very card to endorse with. */
    signer_release(&card);
    buffer_finish(&offer.payload);
    buffer_finish(&text);
    dsse_write(&offer, &text);
    return host_countersign(record->id, buffer_text(&text), error);
}

int card_find_level(const struct host_place *place, const struct session_record *record,
                    enum key_level *level, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    struct public_key device;
    if (host_trusted_key(place, &device, error) < 0 ||
        file_read(record->seal_path, SEAL_LIMIT, &text, error) < 0) {
        return -1;
    }
    return key_level_of(buffer_text(&text), text.length, &device, &(struct strings){0}, level,
                        error);
}
