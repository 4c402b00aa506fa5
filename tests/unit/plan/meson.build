unit_tests += {'credential_filter_test': [files('credential_filter_test.c'), agentd]}
