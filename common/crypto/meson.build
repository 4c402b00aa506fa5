common_sources += files(
  'certificate.c',
  'digest.c',
  'key.c',
  'keyfile.c',
  'random.c',
)
