/*
 * The sandbox helper, with the file tools that run inside the sandbox. It is the only program that
 * makes namespaces, so the AppArmor profile names it.
 */
#include "agentd/session/agent/builtin.h"
#include "sandbox/sandbox.h"

int main(void)
{
    sandbox_helper_run(builtin_run);
}
