# Everything but the two main files goes into one library, which both programs link.
agentd_sources = []
subdir('agent')
subdir('apply')
subdir('cli')
subdir('client')
subdir('config')
subdir('daemon')
subdir('denials')
subdir('fleet')
subdir('gateway')
subdir('host')
subdir('mcp')
subdir('network')
subdir('provider')
subdir('recorder')
subdir('redteam')
subdir('secrets')
subdir('session')
subdir('tui')
subdir('workspace')

libraries = [sandbox, ncurses, microhttpd]
agentd = declare_dependency(
  link_with: static_library('agentd', agentd_sources, c_args: warnings, dependencies: libraries),
  dependencies: libraries,
)

programs += executable('chock', 'chock.c', c_args: warnings, dependencies: agentd, install: true)
programs += executable('chock-agentd', 'chock-agentd.c', c_args: warnings, dependencies: agentd, install: true)
