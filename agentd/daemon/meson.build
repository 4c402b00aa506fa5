agentd_sources += files(
  'import.c',
  'monitor.c',
  'requests.c',
  'serve.c',
  'service.c',
  'workers.c',
)
