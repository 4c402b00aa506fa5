common_sources += files(
  'chain.c',
  'describe.c',
  'dsse.c',
  'lines.c',
  'log.c',
  'piece.c',
  'references.c',
  'seal.c',
  'session_id.c',
  'summary.c',
  'tally.c',
  'verdict.c',
)
