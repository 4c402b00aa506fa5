agentd_sources += files(
  'address.c',
  'authority.c',
  'conduit.c',
  'connection.c',
  'dns.c',
  'fetch.c',
  'hello.c',
  'intercept.c',
  'named.c',
  'relay.c',
  'route.c',
  'trust.c',
)
