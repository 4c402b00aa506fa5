common_sources += files(
  'bundle.c',
  'full_log.c',
  'logged.c',
  'move.c',
)
