sources = files(
  'agent_home.c',
  'agent_profile.c',
  'claude.c',
  'codex.c',
  'editor_orders.c',
  'gateway.c',
  'provider_exchange.c',
  'saved_conversation.c',
  'wrap.c',
)
