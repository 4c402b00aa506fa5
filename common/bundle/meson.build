common_sources += files(
  'bundle.c',
  'full_log.c',
  'move.c',
  'receipt_check.c',
  'seal_claims.c',
)
