sandbox_sources = files('layer.c', 'plan.c', 'system.c')
subdir('linux')

sandbox = declare_dependency(
  link_with: static_library(
    'sandbox',
    sandbox_sources,
    c_args: warnings,
    dependencies: [common, seccomp],
    implicit_include_directories: false, # Our linux/ would shadow the kernel's headers.
  ),
  dependencies: [common, seccomp],
)
