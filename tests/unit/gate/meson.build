unit_tests += {'gate_test': [files('gate_test.c'), agentd]}
