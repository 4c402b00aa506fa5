bundle_sources += files(
  'bundle.c',
  'move.c',
)
