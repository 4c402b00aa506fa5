sources = files(
  'monitor.c',
  'service_manager.c',
)
