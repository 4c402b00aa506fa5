#include "sandbox/linux/syscalls.h"

/*
 * clone3 and io_uring_setup are on no list on purpose. Their arguments are out of a filter's sight,
 * and only ENOSYS sends the C library and Node back to the older calls.
 */
const char syscalls_ordinary[] =
    /* Descriptors */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 splice tee sendfile copy_file_range "
    "fsync fdatasync sync syncfs sync_file_range fallocate fadvise64 readahead ftruncate "
    "io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents "
    /* Waiting */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
    "timerfd_gettime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    "futex futex_waitv futex_wake futex_wait futex_requeue "
    /* Files */
    "open openat openat2 creat access faccessat faccessat2 stat lstat fstat newfstatat statx "
    "statfs fstatfs getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat "
    "link linkat symlink symlinkat readlink readlinkat unlink unlinkat rename renameat renameat2 "
    "truncate chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat umask utime utimes "
    "utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr "
    "lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
    /* Memory */
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall memfd_create membarrier pkey_alloc pkey_free pkey_mprotect map_shadow_stack mseal "
    "get_mempolicy set_mempolicy mbind "
    /* Processes */
    "clone fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
    "getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list rseq "
    "arch_prctl prctl pidfd_open getrlimit setrlimit prlimit64 getrusage getpriority setpriority "
    "ioprio_get ioprio_set getcpu sched_yield sched_getaffinity sched_setaffinity sched_getparam "
    "sched_setparam sched_getscheduler sched_setscheduler sched_getattr sched_setattr "
    "sched_get_priority_max sched_get_priority_min sched_rr_get_interval personality "
    /* Identity, which cannot change without capabilities, and further confinement */
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
    "setresuid setresgid setfsuid setfsgid setgroups capget capset seccomp "
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    /* Signals and time */
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack restart_syscall "
    "pause alarm getitimer setitimer timer_create timer_delete timer_settime timer_gettime "
    "timer_getoverrun nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times "
    /* Sockets, whose families filter.c limits */
    "socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername "
    "getsockopt setsockopt sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg "
    /* IPC, in the call's own namespace */
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
    "mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
    /* The machine */
    "uname sysinfo getrandom";

const char syscalls_tracing[] = "ptrace process_vm_readv process_vm_writev kcmp pidfd_getfd";

const char syscalls_probed[] =
    "unshare chroot bpf perf_event_open userfaultfd keyctl add_key request_key syslog sethostname "
    "setdomainname settimeofday clock_settime clock_adjtime adjtimex fanotify_init";

const char syscalls_escapes[] =
    "mount umount2 pivot_root move_mount open_tree mount_setattr fsopen fsconfig fsmount fspick "
    "setns open_by_handle_at init_module finit_module delete_module kexec_load kexec_file_load "
    "reboot swapon swapoff acct iopl ioperm";

const char syscalls_self_files[] =
    "read write pread64 lseek close flock fsync fdatasync ftruncate fchmod openat access "
    "faccessat fstat newfstatat getdents64 mkdir mkdirat link linkat unlink unlinkat rename "
    "renameat renameat2 poll ppoll sendmsg sendto recvmsg recvfrom brk mmap munmap mremap mprotect "
    "madvise mlock munlock futex getpid gettid getuid geteuid getgid getegid getrandom "
    "clock_gettime rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall wait4 "
    "exit_group";

const char syscalls_self_network[] =
    "socketpair bind connect shutdown getsockname getpeername getsockopt setsockopt sendmmsg "
    "readv writev pipe2 eventfd2 select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "stat lstat statx readlink readlinkat getcwd fsetxattr uname sysinfo getrusage gettimeofday "
    "nanosleep clock_nanosleep sched_yield sched_getaffinity set_robust_list rseq sigaltstack exit";
