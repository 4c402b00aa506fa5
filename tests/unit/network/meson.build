unit_tests += {'network_test': [files('network_test.c'), agentd]}
