common_sources += files(
  'chain.c',
  'dsse.c',
  'lines.c',
  'log.c',
  'seal.c',
  'session_id.c',
  'summary.c',
  'tally.c',
  'verdict.c',
)
