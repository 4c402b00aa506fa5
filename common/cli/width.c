#include "common/cli/width.h"

#include "common/base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

int width_of_character(uint32_t character)
{
    int columns = wcwidth((wchar_t)character);
    return columns >= 0 ? columns : 1;
}

static size_t measure(const char *text, int most, int *columns)
{
    size_t offset = 0;
    *columns = 0;
    while (text[offset] != '\0') {
        uint32_t character = 0;
        size_t size = text_decode_utf8(text + offset, strnlen(text + offset, 4), &character);
        int width = size > 0 ? width_of_character(character) : 1;
        if (width > most - *columns) {
            break;
        }
        *columns += width;
        offset += size > 0 ? size : 1;
    }
    return offset;
}

int width_of_text(const char *text)
{
    int columns = 0;
    measure(text, INT_MAX, &columns);
    return columns;
}

size_t width_fit(const char *text, int columns)
{
    int used = 0;
    return measure(text, columns, &used);
}

int width_of_terminal(int fd)
{
    struct winsize size = {0};
    return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
