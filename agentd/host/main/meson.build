sources = files(
  'client_requests.c',
  'import.c',
  'local_host.c',
  'serve.c',
  'workers.c',
)
