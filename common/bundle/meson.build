common_sources += files(
  'bundle.c',
  'move.c',
)
