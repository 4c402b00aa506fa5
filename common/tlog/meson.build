common_sources += files(
  'charter.c',
  'checkpoint.c',
  'merkle.c',
  'receipt.c',
  'witness.c',
)
