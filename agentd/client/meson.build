agentd_sources += files(
  'client.c',
  'meter.c',
  'prompt.c',
  'pump.c',
  'request.c',
  'terminal.c',
)
