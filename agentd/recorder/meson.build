agentd_sources += files(
  'ledger.c',
  'link.c',
  'logs.c',
  'recorder.c',
  'serve.c',
  'welcome.c',
)
