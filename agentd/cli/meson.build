agentd_sources += files(
  'apply.c',
  'diff.c',
  'doctor.c',
  'init.c',
  'policy.c',
  'policy_check.c',
  'policy_explain.c',
  'prune.c',
  'sessions.c',
  'sessions_show.c',
  'status.c',
)
