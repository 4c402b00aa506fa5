unit_tests += {
  'conversation_test': [files('conversation_test.c'), agentd],
  'provider_choice_test': [files('choice_test.c'), agentd],
  'stream_test': [files('stream_test.c', 'recordings.c'), agentd],
}
