#include "sandbox/linux/network.h"

#include "common/base/file.h"
#include "sandbox/linux/kernel.h"
#include "sandbox/sandbox.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int set_address(int control, unsigned long setting, const char *text)
{
    struct ifreq request = {.ifr_name = "lo:1"};
    struct sockaddr_in address = {.sin_family = AF_INET};
    inet_pton(AF_INET, text, &address.sin_addr);
    memcpy(&request.ifr_addr, &address, sizeof(address));
    return ioctl(control, setting, &request);
}

int network_enter_namespace(struct error *error)
{
    if (unshare(CLONE_NEWNET) < 0) {
        return error_errno(error, "unshare");
    }
    /* Without an address outside 127/8, lookups that ask for AI_ADDRCONFIG fail. */
    struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (control < 0 || ioctl(control, SIOCSIFFLAGS, &up) < 0 ||
        set_address(control, SIOCSIFADDR, SANDBOX_ADDRESS) < 0 ||
        set_address(control, SIOCSIFNETMASK, "255.254.0.0") < 0) {
        return error_errno(error, "cannot set up the loopback interface");
    }
    return 0;
}

int network_open_low_ports(struct error *error)
{
    return kernel_write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", error);
}

static int open_current(struct error *error)
{
    int fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot open the network namespace") : fd;
}

/* Staying in the wrong namespace would give later calls another caller's network. */
static void go_back(int *original)
{
    if (*original >= 0 && setns(*original, CLONE_NEWNET) < 0) {
        _exit(1);
    }
    fd_close(original);
}

int network_make_namespace(struct error *error)
{
    CLEANUP(go_back) int original = open_current(error);
    if (original < 0 || network_enter_namespace(error) < 0 || network_open_low_ports(error) < 0) {
        return -1;
    }
    return open_current(error);
}

int network_make_socket(int namespace, int type, struct error *error)
{
    CLEANUP(go_back) int original = namespace >= 0 ? open_current(error) : -1;
    if (namespace >= 0 && (original < 0 || setns(namespace, CLONE_NEWNET) < 0)) {
        return error_errno(error, "cannot enter the network namespace");
    }
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    return fd < 0 ? error_errno(error, "cannot make a socket in the sandbox") : fd;
}
