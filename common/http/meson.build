common_sources += files(
  'api.c',
  'client.c',
  'proxy.c',
  'signature.c',
  'url.c',
)
