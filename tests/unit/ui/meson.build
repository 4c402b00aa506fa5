unit_tests += {
  'escape_test': [files('escape_test.c'), agentd],
  'screen_test': [files('screen_test.c'), agentd],
}
