#pragma once

#include "agentd/session/model/model_client.h"
