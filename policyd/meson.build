# Each directory is a library, and includes only those above it. tests/e2e/test_layout.py checks that.
policyd_programs = {
  'chockctl': ['audit', 'ctl'],
  'chock-policyd': ['store', 'http', 'releases', 'log', 'api', 'console', 'main'],
}

policyd_parts = {}
foreach program, directories : policyd_programs
  needs = program == 'chockctl' ? [common] : [common, microhttpd, postgres, sqlite]
  libraries = []
  foreach directory : directories
    subdir(directory)
    libraries += static_library('policyd_' + directory, sources, c_args: warnings, dependencies: needs)
  endforeach
  parts = declare_dependency(link_with: libraries, dependencies: needs)
  policyd_parts += {program: parts}
  programs += executable(program, program + '.c', c_args: warnings, dependencies: parts, install: true)
endforeach
