sources = files(
  'agent_home.c',
  'agent_profile.c',
  'claude.c',
  'codex.c',
  'gateway.c',
  'provider_exchange.c',
  'saved_conversation.c',
  'wrap.c',
)
