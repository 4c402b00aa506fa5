sources = files(
  'client_requests.c',
  'import.c',
  'serve.c',
  'workers.c',
)
