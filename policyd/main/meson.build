sources = files(
  'maintenance.c',
  'routes.c',
  'serve.c',
  'state_directory.c',
)
