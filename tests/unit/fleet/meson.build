unit_tests += {
  'http_test': [files('http_test.c'), common],
  'tuf_test': [files('tuf_test.c'), common],
}
