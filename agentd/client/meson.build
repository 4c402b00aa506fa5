agentd_sources += files(
  'client.c',
  'feed.c',
  'meter.c',
  'prompt.c',
  'pump.c',
  'query.c',
  'request.c',
  'terminal.c',
)
