bundle_sources = []
ctl_sources = []
server_sources = []
subdir('bundle')
subdir('ctl')
subdir('server')
subdir('store')

# The server makes bundles and chockctl checks them.
bundle = declare_dependency(
  link_with: static_library('bundle', bundle_sources, c_args: warnings, dependencies: common),
  dependencies: common,
)

executable(
  'chock-policyd',
  ['chock-policyd.c', server_sources],
  c_args: warnings,
  dependencies: [bundle, microhttpd, postgres, sqlite],
  install: true,
)
executable(
  'chockctl',
  ['chockctl.c', ctl_sources],
  c_args: warnings,
  dependencies: bundle,
  install: true,
)
