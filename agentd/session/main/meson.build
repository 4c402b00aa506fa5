sources = files(
  'caller.c',
  'exec.c',
  'helper.c',
  'kinds.c',
  'process.c',
)
