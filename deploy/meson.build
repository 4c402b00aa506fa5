# What is installed besides the programs. Everything lands under the prefix.
datadir = get_option('datadir')

places = {'bindir': get_option('prefix') / get_option('bindir')}
foreach unit : ['chock-agentd.service', 'chock-enroll.service', 'chock-policyd.service']
  configure_file(
    input: 'systemd' / unit + '.in',
    output: unit,
    configuration: places,
    install_dir: 'lib/systemd/system',
  )
endforeach
install_data(
  'systemd/chock-agentd.socket',
  'systemd/chock-enroll.path',
  install_dir: 'lib/systemd/system',
)
install_data('systemd/chock.conf', 'systemd/chock-policyd.conf', install_dir: 'lib/sysusers.d')

install_data('apparmor/chock', install_dir: datadir / 'chock/apparmor')
install_data('apparmor/allow', install_dir: datadir / 'chock/apparmor', install_mode: 'rwxr-xr-x')
install_subdir('examples', install_dir: datadir / 'chock')

subdir('manual')
