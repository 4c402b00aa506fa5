/* Which system calls a call may make, by name. A name that a machine lacks is passed over. */
#pragma once

/* Each is a list of names with spaces between them. Anything on none of them gets ENOSYS. */
extern const char syscalls_ordinary[]; /* Allowed; a few are narrowed by argument in filter.c. */
extern const char syscalls_tracing[];  /* Allowed under sandbox.ptrace, EPERM otherwise. */
extern const char syscalls_probed[];   /* EPERM: ordinary programs try these and carry on. */
extern const char syscalls_escapes[];  /* These end the call. */

/* For confine_self: what it always allows, and what it adds for the network. */
extern const char syscalls_self_files[];
extern const char syscalls_self_network[];
