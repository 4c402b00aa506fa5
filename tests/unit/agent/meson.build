unit_tests += {
  'agent_test': [files('agent_test.c'), agentd],
  'gate_test': [files('gate_test.c'), agentd],
}
