common_sources = []
# Each directory includes only those above it.
subdir('base')
subdir('zon')
subdir('cli')
subdir('crypto')
subdir('history')
subdir('evidence')
subdir('card')
subdir('policy')
subdir('http')
subdir('tuf')
subdir('tlog')
subdir('bundle')

common_needs = [cjson, curl, libm, openssl, p11kit, psl, sodium, threads, zstd]
common = declare_dependency(
  link_with: static_library(
    'common',
    common_sources,
    c_args: warnings,
    dependencies: common_needs,
    include_directories: root,
  ),
  dependencies: common_needs,
  include_directories: root,
)
