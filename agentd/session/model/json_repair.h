/* JSON from a model or a tool, where one odd character should not cost the whole message. */
#pragma once

#include "common/base/json.h"

/* As json_parse, but \u0000, lone surrogates and malformed UTF-8 become U+FFFD. */
int repair_parse(const char *text, size_t length, cJSON **value, struct error *error);
