common_sources += files(
  'edit.c',
  'number.c',
  'quoted.c',
  'read.c',
  'scanner.c',
  'write.c',
  'zon.c',
)
