agentd_sources += files(
  'project.c',
)
