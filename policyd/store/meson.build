server_sources += files(
  'audit.c',
  'database.c',
  'devices.c',
  'releases.c',
  'schema.c',
  'seals.c',
  'settings.c',
  'tokens.c',
)
