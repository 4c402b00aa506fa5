sandbox = declare_dependency(dependencies: [common, seccomp])
