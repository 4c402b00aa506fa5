# Each directory adds entries of the form 'name': [sources, dependencies].
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

unit_tests = {}
subdir('agent')
subdir('base')
subdir('evidence')
subdir('fleet')
subdir('gate')
subdir('model')
subdir('net')
subdir('plan')
subdir('policy')
subdir('sandbox')
subdir('ui')
subdir('workspace')

unit_programs = []
foreach name, parts : unit_tests
  program = executable(name, parts[0], dependencies: [cmocka, parts[1]], build_by_default: false)
  unit_programs += program
  test(name, program, timeout: 120)
endforeach
alias_target('unit-tests', unit_programs)
