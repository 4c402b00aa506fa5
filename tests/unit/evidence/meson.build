unit_tests += {
  'history_test': [files('history_test.c'), agentd],
  'log_test': [files('log_test.c'), common],
  'merkle_test': [files('merkle_test.c'), common],
  'recorder_test': [files('recorder_test.c'), agentd],
  'seal_test': [files('seal_test.c'), common],
}
