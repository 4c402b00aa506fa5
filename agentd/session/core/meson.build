sources = files(
  'active_permits.c',
  'call.c',
  'ceiling_conflicts.c',
  'ceiling_update.c',
  'confine.c',
  'limits.c',
  'managed_files.c',
  'session.c',
)
