agentd_sources += files(
  'connect.c',
  'launch.c',
  'local.c',
  'place.c',
  'sessions.c',
)
