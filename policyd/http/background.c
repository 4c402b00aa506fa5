#include "policyd/http/background.h"

#include "common/base/file.h"

#include <errno.h>
#include <sys/eventfd.h>

int background_start(struct background *background, void *(*run)(void *), void *context,
                     struct error *error)
{
    AUTO_CLOSE int stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    background->stop_fd = stop_fd;
    errno = stop_fd < 0 ? errno : pthread_create(&background->thread, NULL, run, context);
    if (errno != 0) {
        return error_errno(error, "cannot start a thread");
    }
    fd_steal(&stop_fd);
    background->running = true;
    return 0;
}

void background_stop(struct background *background)
{
    if (background->running) {
        eventfd_write(background->stop_fd, 1);
        pthread_join(background->thread, NULL);
        fd_close(&background->stop_fd);
        background->running = false;
    }
}
