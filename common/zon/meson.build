common_sources += files(
  'number.c',
  'quoted.c',
  'read.c',
  'scanner.c',
  'write.c',
  'zon.c',
)
