/* The requests and notifications that an editor may send. Any other is refused, or ignored. */
#pragma once

#include "agentd/ui/acp/panel.h"

enum { ACP_MOST_PANELS = 64 };

struct acp_server {
    struct acp_connection connection;
    struct panel *panels[ACP_MOST_PANELS];
    size_t panel_count;
};

/* Every request gets one answer, now or later. */
void methods_dispatch(struct acp_server *server, const cJSON *message);

/* Begins to close a panel. It has closed once its session has ended. */
void methods_close(struct panel *panel);
