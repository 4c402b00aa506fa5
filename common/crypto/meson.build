common_sources += files(
  'certificate.c',
  'digest.c',
  'key.c',
  'random.c',
)
