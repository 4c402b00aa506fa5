common_sources += files(
  'digest.c',
  'key.c',
  'random.c',
)
