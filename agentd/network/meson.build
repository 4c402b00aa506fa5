agentd_sources += files(
  'address.c',
  'conduit.c',
  'connection.c',
  'dns.c',
  'hello.c',
  'named.c',
  'relay.c',
  'route.c',
  'trust.c',
)
