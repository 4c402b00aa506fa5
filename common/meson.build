common_sources = []
subdir('base')
subdir('bundle')
subdir('card')
subdir('cli')
subdir('crypto')
subdir('evidence')
subdir('history')
subdir('http')
subdir('policy')
subdir('tlog')
subdir('tuf')
subdir('zon')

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
