ctl_sources = []
server_sources = []
subdir('console')
subdir('console/web')
subdir('audit')
subdir('ctl')
subdir('server')
subdir('store')

programs += executable(
  'chock-policyd',
  ['chock-policyd.c', server_sources],
  c_args: warnings,
  dependencies: [common, microhttpd, postgres, sqlite],
  install: true,
)
programs += executable(
  'chockctl',
  ['chockctl.c', ctl_sources],
  c_args: warnings,
  dependencies: common,
  install: true,
)
