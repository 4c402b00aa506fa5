sources = files(
  'auth.c',
  'cookie.c',
  'deadlines.c',
  'diagnostics.c',
  'dispatcher.c',
  'listen_socket.c',
  'listener.c',
  'monitoring.c',
  'request.c',
  'router.c',
  'throttle.c',
  'tls_identity.c',
)
