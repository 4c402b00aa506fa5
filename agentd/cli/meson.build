agentd_sources += files(
  'apply.c',
  'diff.c',
  'init.c',
  'policy.c',
  'prune.c',
  'sessions.c',
  'sessions_show.c',
  'status.c',
)
