agentd_sources += files(
  'forward.c',
  'headers.c',
  'onward.c',
)
