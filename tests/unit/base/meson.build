unit_tests += {
  'base_test': [files('base_test.c'), common],
  'json_test': [files('json_test.c'), common],
  'parallel_test': [files('parallel_test.c'), common],
}
