unit_tests += {
  'config_test': [files('config_test.c'), agentd],
  'policy_diff_test': [files('diff_test.c', 'naive.c'), common],
  'fold_test': [files('fold_test.c'), common],
  'layer_test': [files('layer_test.c'), common],
  'names_test': [files('names_test.c'), common],
  'policy_property_test': [files('property_test.c', 'naive.c'), common],
  'zon_test': [files('zon_test.c'), common],
}
