/* What a session and its recorder must spell alike for work to land as signed commits. */
#pragma once

#define ACTION_APPLY "workspace.apply"
#define ACTION_INTEGRATE "workspace.integrate"
#define ACTION_REWRITE "workspace.rewrite"

/* Who commits inside the sandbox, and who authors the commits that come back. */
#define GIT_AGENT_NAME "Chock agent"
#define GIT_AGENT_EMAIL "agent@chock.invalid"
#define COMMITS_AGENT GIT_AGENT_NAME " <" GIT_AGENT_EMAIL ">"
