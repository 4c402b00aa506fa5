unit_tests += {'syscalls_test': [files('syscalls_test.c'), sandbox]}
