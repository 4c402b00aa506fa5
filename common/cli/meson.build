common_sources += files(
  'activity.c',
  'command.c',
  'help.c',
  'output.c',
  'table.c',
  'width.c',
)
