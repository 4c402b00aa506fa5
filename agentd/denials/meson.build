agentd_sources += files(
  'refusals.c',
  'remedy.c',
  'traced.c',
)
