unit_tests += {'escape_test': [files('escape_test.c'), agentd]}
