unit_tests += {
  'cgroup_test': [files('cgroup_test.c'), sandbox],
  'confine_self_test': [files('confine_self_test.c'), sandbox],
  'syscalls_test': [files('syscalls_test.c'), sandbox],
}
