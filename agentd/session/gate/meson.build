sources = files(
  'client_link.c',
  'gate.c',
  'question.c',
)
