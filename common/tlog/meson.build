common_sources += files(
  'log_config.c',
  'checkpoint.c',
  'merkle.c',
  'receipt.c',
  'last_checkpoint.c',
)
