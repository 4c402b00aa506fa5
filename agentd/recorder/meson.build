agentd_sources += files(
  'arrivals.c',
  'countersign.c',
  'ledger.c',
  'link.c',
  'logs.c',
  'recorder.c',
  'serve.c',
  'signing.c',
  'unsealed.c',
  'welcome.c',
)
