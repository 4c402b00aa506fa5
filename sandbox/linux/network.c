#include "sandbox/linux/network.h"

#include "common/base/file.h"
#include "sandbox/sandbox.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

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
