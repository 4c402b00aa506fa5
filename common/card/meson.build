common_sources += files(
  'countersigned.c',
  'level.c',
  'piv.c',
  'token.c',
)
