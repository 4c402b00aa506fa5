unit_tests += {
  'apply_test': [files('apply_test.c'), agentd],
  'workspace_test': [files('workspace_test.c'), agentd],
}
