#include "common/card/token.h"

#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/card/piv.h"
#include "common/crypto/ecdsa.h"

#include <p11-kit/p11-kit.h>
#include <p11-kit/uri.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SLOTS = 64, MOST_OBJECTS = 64, VALUE_LIMIT = 16 << 10 };

struct token {
    P11KitUri *uri;
    CK_FUNCTION_LIST *own_module[2]; /* From module-path. Both lists end with NULL. */
    CK_FUNCTION_LIST **registered;
    struct buffer pin;
    pthread_mutex_t lock;
    bool pin_is_wrong;
};

/* One stay on the card. Each signature gets a new one, so the card may be pulled in between. */
struct visit {
    CK_FUNCTION_LIST *module;
    CK_SLOT_ID slot;
    CK_FLAGS flags;
    CK_SESSION_HANDLE session;
    CK_OBJECT_HANDLE key;
};

static int check(CK_RV result, const char *step, struct error *error)
{
    return result == CKR_OK
               ? 0
               : error_set(error, "the card cannot %s: %s", step, p11_kit_strerror(result));
}

static void token_destroy(void *context)
{
    struct token *token = context;
    if (token->own_module[0] != NULL) {
        p11_kit_module_finalize(token->own_module[0]);
        p11_kit_module_release(token->own_module[0]);
    }
    if (token->registered != NULL) {
        p11_kit_modules_finalize_and_release(token->registered);
    }
    p11_kit_uri_free(token->uri);
    buffer_finish(&token->pin);
    free(token);
}

static int load(struct token *token, const char *uri, struct error *error)
{
    if (p11_kit_uri_parse(uri, P11_KIT_URI_FOR_ANY, token->uri) != P11_KIT_URI_OK ||
        p11_kit_uri_any_unrecognized(token->uri)) {
        return error_set(error, "expected a PKCS #11 URI such as pkcs11:token=NAME;id=%%02");
    }
    if (p11_kit_uri_get_pin_value(token->uri) != NULL) {
        return error_set(error, "other users could read a pin-value; use pin-source=FILE instead");
    }
    p11_kit_be_quiet();
    const char *path = p11_kit_uri_get_module_path(token->uri);
    if (path == NULL) {
        token->registered = p11_kit_modules_load_and_initialize(0);
        return token->registered == NULL ? error_set(error, "p11-kit cannot load its modules") : 0;
    }
    token->own_module[0] = p11_kit_module_load(path, 0);
    if (token->own_module[0] == NULL) {
        return error_set(error, "cannot load the PKCS #11 module %s", path);
    }
    return check(p11_kit_module_initialize(token->own_module[0]), "start", error);
}

/* A PIN must never be tried on a card that it is not for, so the URI has to single one out. */
static int find_card(const struct token *token, struct visit *visit, struct error *error)
{
    size_t found = 0;
    CK_FUNCTION_LIST *const *module =
        token->registered != NULL ? token->registered : token->own_module;
    for (; *module != NULL; module++) {
        CK_SLOT_ID slots[MOST_SLOTS];
        CK_ULONG count = MOST_SLOTS;
        count = (*module)->C_GetSlotList(CK_TRUE, slots, &count) == CKR_OK ? count : 0;
        for (size_t index = 0; index < count; index++) {
            CK_TOKEN_INFO info;
            if ((*module)->C_GetTokenInfo(slots[index], &info) == CKR_OK &&
                (info.flags & CKF_LOGIN_REQUIRED) != 0 &&
                (info.flags & CKF_TOKEN_INITIALIZED) != 0 &&
                p11_kit_uri_match_token_info(token->uri, &info)) {
                *visit =
                    (struct visit){.module = *module, .slot = slots[index], .flags = info.flags};
                found++;
            }
        }
    }
    if (found != 1) {
        return error_set(error, found == 0 ? "no card matches the URI; is it plugged in?"
                                           : "several cards match the URI; add token= or serial=");
    }
    return 0;
}

static int log_in(struct token *token, const struct visit *visit, CK_USER_TYPE as,
                  struct error *error)
{
    CK_RV result = token->pin_is_wrong
                       ? CKR_PIN_INCORRECT
                       : visit->module->C_Login(visit->session, as, (CK_UTF8CHAR *)token->pin.data,
                                                token->pin.length);
    token->pin_is_wrong = result == CKR_PIN_INCORRECT;
    return check(result == CKR_USER_ALREADY_LOGGED_IN ? CKR_OK : result, "take the PIN", error);
}

/* Finds up to MOST_OBJECTS of a class that also match `count` more attributes. */
static size_t find(const struct visit *visit, CK_OBJECT_CLASS class, const CK_ATTRIBUTE *more,
                   size_t count, CK_OBJECT_HANDLE *objects)
{
    AUTO_FREE CK_ATTRIBUTE *wanted = xcalloc(count + 1, sizeof(*wanted));
    size_t used = 0;
    wanted[used++] = (CK_ATTRIBUTE){CKA_CLASS, &class, sizeof(class)};
    for (size_t index = 0; index < count; index++) {
        if (more[index].type != CKA_CLASS) {
            wanted[used++] = more[index];
        }
    }
    CK_ULONG found = 0;
    if (visit->module->C_FindObjectsInit(visit->session, wanted, used) == CKR_OK) {
        found =
            visit->module->C_FindObjects(visit->session, objects, MOST_OBJECTS, &found) == CKR_OK
                ? found
                : 0;
        visit->module->C_FindObjectsFinal(visit->session);
    }
    return found;
}

/* Appends nothing if the object has no such attribute. */
static void read_value(const struct visit *visit, CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type,
                       struct buffer *value)
{
    char bytes[VALUE_LIMIT];
    CK_ATTRIBUTE attribute = {type, bytes, sizeof(bytes)};
    if (visit->module->C_GetAttributeValue(visit->session, object, &attribute, 1) == CKR_OK &&
        attribute.ulValueLen <= sizeof(bytes)) {
        buffer_append(value, bytes, attribute.ulValueLen);
    }
}

static void visit_finish(struct visit *visit)
{
    if (visit->session != CK_INVALID_HANDLE) {
        visit->module->C_CloseSession(visit->session);
    }
}

static int visit_init(struct token *token, struct visit *visit, struct error *error)
{
    if (find_card(token, visit, error) < 0 ||
        check(visit->module->C_OpenSession(visit->slot, CKF_SERIAL_SESSION, NULL, NULL,
                                           &visit->session),
              "be opened", error) < 0 ||
        log_in(token, visit, CKU_USER, error) < 0) {
        return -1;
    }
    CK_ULONG count = 0;
    const CK_ATTRIBUTE *attributes = p11_kit_uri_get_attributes(token->uri, &count);
    CK_OBJECT_HANDLE keys[MOST_OBJECTS];
    size_t found = find(visit, CKO_PRIVATE_KEY, attributes, count, keys);
    if (found != 1) {
        return error_set(error,
                         "%zu keys on the card match the URI; name one with id= or object=", found);
    }
    visit->key = keys[0];
    return 0;
}

static int sign_on_card(struct token *token, uint8_t digest[SHA256_SIZE], struct buffer *signature,
                        struct error *error)
{
    CLEANUP(visit_finish) struct visit visit = {0};
    if (visit_init(token, &visit, error) < 0) {
        return -1;
    }
    AUTO_BUFFER struct buffer each_time = {0};
    read_value(&visit, visit.key, CKA_ALWAYS_AUTHENTICATE, &each_time);
    uint8_t raw[ECDSA_RAW_SIZE];
    CK_ULONG length = sizeof(raw);
    if (check(
            visit.module->C_SignInit(visit.session, &(CK_MECHANISM){CKM_ECDSA, NULL, 0}, visit.key),
            "sign", error) < 0 ||
        (buffer_text(&each_time)[0] != 0 &&
         log_in(token, &visit, CKU_CONTEXT_SPECIFIC, error) < 0) ||
        check(visit.module->C_Sign(visit.session, digest, SHA256_SIZE, raw, &length), "sign",
              error) < 0) {
        return -1;
    }
    return ecdsa_raw_to_der(raw, length, signature)
               ? 0
               : error_set(error, "the card's signature is not P-256");
}

static int sign(void *context, const void *message, size_t length, struct buffer *signature,
                struct error *error)
{
    struct token *token = context;
    uint8_t digest[SHA256_SIZE];
    sha256(message, length, digest);
    pthread_mutex_lock(&token->lock);
    int result = sign_on_card(token, digest, signature, error);
    pthread_mutex_unlock(&token->lock);
    return result;
}

static int read_pin(struct token *token, token_pin_prompt *prompt, struct error *error)
{
    struct visit card = {0};
    const char *source = p11_kit_uri_get_pin_source(token->uri);
    if (find_card(token, &card, error) < 0) {
        return -1;
    }
    if (source == NULL && (card.flags & CKF_PROTECTED_AUTHENTICATION_PATH) != 0) {
        return 0;
    }
    if (source == NULL && prompt == NULL) {
        return error_set(error, "the card needs a PIN; add pin-source=FILE to the URI");
    }
    source =
        source != NULL && text_starts_with(source, "file:") ? source + strlen("file:") : source;
    if ((source != NULL
             ? file_read(source, TOKEN_PIN_LIMIT, &token->pin, error)
             : prompt("PIN of the card (not shown): ", TOKEN_PIN_LIMIT, &token->pin, error)) < 0 ||
        text_normalise_saved(&token->pin, error) < 0) {
        return -1;
    }
    buffer_truncate(&token->pin, token->pin.length > 0 ? strlen(text_trim(token->pin.data)) : 0);
    return token->pin.length == 0 ? error_set(error, "the PIN is empty") : 0;
}

static int read_public_key(const struct visit *visit, struct public_key *key, struct error *error)
{
    AUTO_BUFFER struct buffer id = {0};
    AUTO_BUFFER struct buffer point = {0};
    CK_OBJECT_HANDLE objects[MOST_OBJECTS];
    read_value(visit, visit->key, CKA_ID, &id);
    if (find(visit, CKO_PUBLIC_KEY, &(CK_ATTRIBUTE){CKA_ID, id.data, id.length}, 1, objects) > 0) {
        read_value(visit, objects[0], CKA_EC_POINT, &point);
    }
    /* The standard wraps the point in an OCTET STRING, and some modules do not. */
    if (point.length != KEY_P256_SIZE && point.length != KEY_P256_SIZE + 2) {
        return error_set(error, "the card has no P-256 public key with that key's id");
    }
    *key = (struct public_key){.algorithm = KEY_P256, .length = KEY_P256_SIZE};
    memcpy(key->bytes, point.data + point.length - KEY_P256_SIZE, KEY_P256_SIZE);
    return 0;
}

/* A PIV module shows the card's attestations as certificates with that word in their labels. */
static void read_attestation(const struct visit *visit, const struct public_key *key,
                             struct strings *chain)
{
    AUTO_STRINGS struct strings certificates = {0};
    CK_OBJECT_HANDLE objects[MOST_OBJECTS];
    size_t count = find(visit, CKO_CERTIFICATE, NULL, 0, objects);
    for (size_t index = 0; index < count; index++) {
        AUTO_BUFFER struct buffer label = {0};
        AUTO_BUFFER struct buffer der = {0};
        read_value(visit, objects[index], CKA_LABEL, &label);
        if (strcasestr(buffer_text(&label), "attestation") != NULL) {
            read_value(visit, objects[index], CKA_VALUE, &der);
            AUTO_FREE char *encoded = base64_encode(der.data, der.length, BASE64_STANDARD);
            strings_add(&certificates, encoded);
        }
    }
    piv_find_chain(&certificates, key, chain);
}

static int describe(struct token *token, struct signer_backend *backend, struct error *error)
{
    CLEANUP(visit_finish) struct visit visit = {0};
    if (visit_init(token, &visit, error) < 0 || read_public_key(&visit, &backend->key, error) < 0) {
        return -1;
    }
    read_attestation(&visit, &backend->key, &backend->attestation);
    return 0;
}

int token_open(const char *uri, token_pin_prompt *prompt, struct signer **signer,
               struct error *error)
{
    static const char probe[] = "chock: a test of the card";
    struct token *token = xmalloc(sizeof(*token));
    *token = (struct token){.uri = memory_required(p11_kit_uri_new()),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    struct signer_backend backend = {.sign = sign, .destroy = token_destroy, .context = token};
    if (load(token, uri, error) < 0 || read_pin(token, prompt, error) < 0 ||
        describe(token, &backend, error) < 0) {
        token_destroy(token);
        return -1;
    }
    AUTO_SIGNER struct signer *opened = signer_from_backend(&backend);
    AUTO_BUFFER struct buffer signature = {0};
    if (signer_sign(opened, probe, sizeof(probe), &signature, error) < 0) {
        return -1;
    }
    *signer = STEAL(opened);
    return 0;
}
