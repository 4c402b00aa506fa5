unit_tests += {'agent_test': [files('agent_test.c'), agentd]}
