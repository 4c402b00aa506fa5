server_sources += files(
  'database.c',
  'devices.c',
  'releases.c',
  'schema.c',
  'seals.c',
  'settings.c',
  'tokens.c',
)
