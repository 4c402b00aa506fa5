unit_tests += {'tui_test': [files('tui_test.c'), agentd]}
