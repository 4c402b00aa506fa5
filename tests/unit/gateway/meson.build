unit_tests += {
  'forward_test': [files('forward_test.c'), agentd],
  'tap_test': [files('tap_test.c'), agentd],
}
