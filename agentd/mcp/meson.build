agentd_sources += files(
  'child.c',
  'content.c',
  'handshake.c',
  'hooks.c',
  'mcp.c',
  'rpc.c',
)
