common_sources += files(
  'certificate.c',
  'checksum.c',
  'digest.c',
  'ecdsa.c',
  'key.c',
  'keyfile.c',
  'random.c',
  'ssh.c',
)
