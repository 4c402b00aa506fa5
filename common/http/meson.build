common_sources += files(
  'api.c',
  'client.c',
  'libcurl.c',
  'proxy.c',
  'signature.c',
  'url.c',
)
