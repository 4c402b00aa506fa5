common_sources += files(
  'number.c',
  'quoted.c',
  'read.c',
  'scanner.c',
  'zon.c',
)
