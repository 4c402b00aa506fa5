agentd_sources += files(
  'ledger.c',
  'link.c',
  'recorder.c',
  'serve.c',
  'store.c',
  'welcome.c',
)
