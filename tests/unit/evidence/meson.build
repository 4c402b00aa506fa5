unit_tests += {
  'log_test': [files('log_test.c'), common],
  'recorder_test': [files('recorder_test.c'), agentd],
  'seal_test': [files('seal_test.c'), common],
}
