# The benchmark's own programs, as 'name': [sources, dependencies]. Each is built as bench-NAME.
bench_parts = {
  'bare': [files('fleet/bare.c', 'fleet/device.c'), [common, microhttpd]],
  'fill': [files('fleet/device.c', 'fleet/fill.c'), policyd_parts['chock-policyd']],
  'load': [files('fleet/device.c', 'fleet/load.c', 'fleet/wire.c'), [common, dependency('libssl')]],
  'decide': [files('decide.c'), common],
}

bench_programs = []
foreach name, parts : bench_parts
  bench_programs += executable(
    'bench-' + name,
    parts[0],
    c_args: warnings,
    dependencies: parts[1],
    build_by_default: false,
  )
endforeach
alias_target('bench-programs', bench_programs)
