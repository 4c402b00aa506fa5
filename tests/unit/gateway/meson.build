unit_tests += {'forward_test': [files('forward_test.c'), agentd]}
