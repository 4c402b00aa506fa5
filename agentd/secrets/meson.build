agentd_sources += files(
  'secrets.c',
)
