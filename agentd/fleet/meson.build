agentd_sources += files(
  'enroll.c',
  'fleet.c',
  'lock.c',
  'member.c',
  'progress.c',
  'report.c',
  'ship.c',
  'spool.c',
  'standing.c',
  'state.c',
  'sync.c',
  'trust.c',
)
