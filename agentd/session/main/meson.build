sources = files(
  'caller.c',
  'doctor.c',
  'exec.c',
  'kinds.c',
  'process.c',
)
