/* Who is calling: a device that signed the request, or the holder of a token or of its cookie. */
#pragma once

#include "policyd/http/request.h"

/* A name for each. Roles are stored under theirs. */
const char *auth_role_name(enum access role);

/* Goes by the headers alone, so that it can run before a body is accepted. Sets `caller`. */
int auth_check(struct request *request, enum access access, struct error *error);

/* Sets `caller` to this token's row, and checks it as auth_check_role does. */
int auth_check_token(struct request *request, const char *token, enum access needed,
                     struct error *error);

/* Refuses unless the token in `caller` is in force and has the role. */
int auth_check_role(struct request *request, enum access needed, struct error *error);

/* Once the body has arrived: that it is the one that a device signed. */
int auth_check_content(struct request *request, enum access access, struct error *error);

/* Whether the row of a token, an invite or a device says that it is revoked. */
bool auth_is_revoked(const cJSON *row);

/* Refuses with 403 and "revoked" if the device of this row is. */
int auth_check_not_revoked(struct request *request, const cJSON *device, struct error *error);
