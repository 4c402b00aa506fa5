sources = files(
  'launch.c',
  'monitor.c',
  'service_manager.c',
)
