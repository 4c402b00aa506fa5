bundle_sources += files(
  'bundle.c',
)
