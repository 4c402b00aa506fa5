unit_tests += {
  'credential_filter_test': [files('credential_filter_test.c'), agentd],
  'forward_test': [files('forward_test.c'), agentd],
}
