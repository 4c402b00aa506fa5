common_sources += files(
  'command.c',
  'help.c',
  'output.c',
  'table.c',
)
