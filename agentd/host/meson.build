agentd_sources += files(
  'caller.c',
  'connect.c',
  'launch.c',
  'local.c',
  'managed.c',
  'place.c',
  'sessions.c',
)
