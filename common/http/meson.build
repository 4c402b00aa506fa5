common_sources += files(
  'api.c',
  'client.c',
  'signature.c',
)
