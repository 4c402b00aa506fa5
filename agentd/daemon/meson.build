agentd_sources += files(
  'requests.c',
  'serve.c',
  'workers.c',
)
