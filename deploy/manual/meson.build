# Man pages and completions are written from what the built programs' --help prints.
if not meson.can_run_host_binaries()
  subdir_done()
endif

generate = files('generate')
python = import('python').find_installation()
scdoc = find_program('scdoc', required: false, native: true)
if not scdoc.found()
  warning('scdoc is not installed, so there will be no man pages')
endif

sections = {'chock': '1', 'chockctl': '1', 'chock-agentd': '8', 'chock-policyd': '8'}
pages = [['chock.zon.5', files('chock.zon.5.scd')]]
foreach program : programs
  name = program.name()
  page = name + '.' + sections[name]
  written = custom_target(
    name + '-manual',
    input: page + '.scd.in',
    output: [page + '.scd', name, '_' + name, name + '.fish'],
    command: [python, generate, program, '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: [
      false,
      datadir / 'bash-completion/completions',
      datadir / 'zsh/site-functions',
      datadir / 'fish/vendor_completions.d',
    ],
  )
  pages += [[page, written[0]]]
endforeach

foreach page : scdoc.found() ? pages : []
  custom_target(
    page[0],
    input: page[1],
    output: page[0],
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page[0].split('.')[-1],
  )
endforeach
