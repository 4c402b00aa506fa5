common_sources += files(
  'checkpoint.c',
  'last_checkpoint.c',
  'log_config.c',
  'merkle.c',
  'receipt.c',
)
