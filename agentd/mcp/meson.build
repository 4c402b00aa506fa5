agentd_sources += files(
  'child.c',
  'content.c',
  'handshake.c',
  'holdings.c',
  'hooks.c',
  'mcp.c',
  'rpc.c',
  'search_path.c',
)
