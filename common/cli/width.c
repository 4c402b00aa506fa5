#include "common/cli/width.h"

#include "common/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum { LEAST_ROOM = 24 };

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

void width_print_hanging(const char *text, int column)
{
    int room = width_of_terminal(STDOUT_FILENO) - column;
    for (size_t fits = 0; room >= LEAST_ROOM && text[fits = width_fit(text, room)] != '\0';) {
        const char *space = memrchr(text + 1, ' ', fits);
        size_t length = space != NULL ? (size_t)(space - text) : fits;
        printf("%.*s\n%*s", (int)length, text, column, "");
        text += length + (space != NULL);
    }
    fputs(text, stdout);
}

int width_of_terminal(int fd)
{
    struct winsize size = {0};
    return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
