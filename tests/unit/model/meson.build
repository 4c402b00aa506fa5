unit_tests += {
  'conversation_test': [files('conversation_test.c'), agentd],
  'model_choice_test': [files('choice_test.c'), agentd],
  'response_filter_test': [files('response_filter_test.c'), agentd],
  'stream_test': [files('stream_test.c', 'recordings.c'), agentd],
}
