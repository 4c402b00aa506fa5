sources = files(
  'client_link.c',
  'gate.c',
  'grants.c',
  'question.c',
)
