# The benchmark's own programs, as 'name': [sources, dependencies]. Each is built as bench-NAME.
bench_parts = {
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
