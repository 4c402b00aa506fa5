sources = files(
  'caller.c',
  'doctor.c',
  'exec.c',
  'exec_workspace.c',
  'kinds.c',
  'process.c',
)
