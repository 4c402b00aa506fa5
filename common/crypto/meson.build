common_sources += files(
  'certificate.c',
  'digest.c',
  'ecdsa.c',
  'key.c',
  'keyfile.c',
  'random.c',
  'ssh.c',
)
