agentd_sources += files(
  'config.c',
  'load.c',
)
