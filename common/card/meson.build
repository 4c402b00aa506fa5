common_sources += files(
  'level.c',
  'piv.c',
  'token.c',
)
