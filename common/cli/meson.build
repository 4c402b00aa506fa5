common_sources += files(
  'activity.c',
  'command.c',
  'help.c',
  'output.c',
  'suggest.c',
  'table.c',
  'width.c',
)
