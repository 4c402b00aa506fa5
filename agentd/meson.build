# Each directory is a library, and includes only those above it. tests/e2e/test_layout.py checks that.
agentd_directories = [
  'protocol',
  'state',
  'monitor',
  'host/recorder',
  'host/fleet',
  'host/main',
  'session/gate',
  'session/workspace',
  'session/plan',
  'session/core',
  'session/net',
  'session/model',
  'session/apply',
  'session/mcp',
  'session/wrap',
  'session/agent',
  'session/main',
  'ui/lines',
  'ui/screen',
  'redteam',
  'cli',
]

needs = [sandbox, ncurses, microhttpd]
agentd_libraries = {}
every_library = []
foreach directory : agentd_directories
  subdir(directory)
  name = 'agentd_' + directory.underscorify()
  library = static_library(name, sources, c_args: warnings, dependencies: needs)
  agentd_libraries += {directory: library}
  every_library += library
endforeach

# For tests. A program names the libraries that its privilege needs.
agentd = declare_dependency(link_with: every_library, dependencies: needs)

programs += executable('chock', 'chock.c', c_args: warnings, dependencies: agentd, install: true)
programs += executable('chock-agentd', 'chock-agentd.c', c_args: warnings, dependencies: agentd, install: true)
