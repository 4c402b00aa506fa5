#include "agentd/session/plan/managed_agents.h"

#define NAMES(...) .policies = ((const struct managed_name[]){__VA_ARGS__, {0}})
#define FIXED(text)    \
    {                  \
        .name = (text) \
    }

/* clang-format off */
const struct managed_agent managed_agents[] = {
    {"claude", "/etc/claude-code",
     NAMES(FIXED("managed-settings.json"), FIXED("managed-settings.d"), FIXED("managed-mcp.json"),
           FIXED("CLAUDE.md"), FIXED(".claude"))},
    {"codex", "/etc/codex",
     NAMES(FIXED("requirements.toml"), FIXED("managed_config.toml"), FIXED("config.toml"),
           FIXED("hooks.json"), FIXED("rules"), FIXED("skills"))},
    {"gemini", "/etc/gemini-cli",
     NAMES({"settings.json", "GEMINI_CLI_SYSTEM_SETTINGS_PATH"},
           {"system-defaults.json", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"}, FIXED("policies")),
     .stopper = ".gemini/settings.json"},
    {"qwen", "/etc/qwen-code",
     NAMES({"settings.json", "QWEN_CODE_SYSTEM_SETTINGS_PATH"},
           {"system-defaults.json", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"})},
    {"opencode", "/etc/opencode", NAMES(FIXED("opencode.json"), FIXED("opencode.jsonc"))},
    {"copilot", "/etc/github-copilot", NAMES(FIXED("managed-settings.json"), FIXED("policy.d")),
     .stopper = ".cache/copilot"},
    {"cursor-agent", "/etc/cursor", NAMES(FIXED("hooks.json"))},
    {"amp", "/etc/ampcode", NAMES(FIXED("managed-settings.json"), FIXED("AGENTS.md"))},
    {"droid", "/etc/factory", NAMES(FIXED("settings.json"))},
    {0},
};
/* clang-format on */
