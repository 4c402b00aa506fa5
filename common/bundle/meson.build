common_sources += files(
  'bundle.c',
  'claims.c',
  'full_log.c',
  'logged.c',
  'move.c',
)
