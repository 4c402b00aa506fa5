unit_tests += {
  'http_proxy_test': [files('http_proxy_test.c'), agentd],
  'relay_test': [files('relay_test.c'), agentd],
}
