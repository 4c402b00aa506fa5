/* ncursesw, deferred, so that only the full screen pays for loading it. */
#pragma once

#include "common/base/deferred.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

/* From term.h, whose macros would take names such as `lines` and `columns`. */
struct term *set_curterm(struct term *terminal);
int del_curterm(struct term *terminal);
int setupterm(const char *name, int fd, int *problem);
int tputs(const char *sequence, int lines, int (*put)(int));

#define LIBNCURSES(name) DEFERRED("libncursesw.so.6", name)

#define clearok(...) LIBNCURSES(clearok)(__VA_ARGS__)
#define curs_set(...) LIBNCURSES(curs_set)(__VA_ARGS__)
#define del_curterm(...) LIBNCURSES(del_curterm)(__VA_ARGS__)
#define endwin(...) LIBNCURSES(endwin)(__VA_ARGS__)
#define has_colors(...) LIBNCURSES(has_colors)(__VA_ARGS__)
#define init_pair(...) LIBNCURSES(init_pair)(__VA_ARGS__)
#define initscr(...) LIBNCURSES(initscr)(__VA_ARGS__)
#define keybound(...) LIBNCURSES(keybound)(__VA_ARGS__)
#define keypad(...) LIBNCURSES(keypad)(__VA_ARGS__)
#define nodelay(...) LIBNCURSES(nodelay)(__VA_ARGS__)
#define noecho(...) LIBNCURSES(noecho)(__VA_ARGS__)
#define nonl(...) LIBNCURSES(nonl)(__VA_ARGS__)
#define raw(...) LIBNCURSES(raw)(__VA_ARGS__)
#define resize_term(...) LIBNCURSES(resize_term)(__VA_ARGS__)
#define set_curterm(...) LIBNCURSES(set_curterm)(__VA_ARGS__)
#define set_escdelay(...) LIBNCURSES(set_escdelay)(__VA_ARGS__)
#define setupterm(...) LIBNCURSES(setupterm)(__VA_ARGS__)
#define start_color(...) LIBNCURSES(start_color)(__VA_ARGS__)
#define tigetnum(...) LIBNCURSES(tigetnum)(__VA_ARGS__)
#define tigetstr(...) LIBNCURSES(tigetstr)(__VA_ARGS__)
#define tputs(...) LIBNCURSES(tputs)(__VA_ARGS__)
#define typeahead(...) LIBNCURSES(typeahead)(__VA_ARGS__)
#define use_default_colors(...) LIBNCURSES(use_default_colors)(__VA_ARGS__)
#define waddnwstr(...) LIBNCURSES(waddnwstr)(__VA_ARGS__)
#define wattr_set(...) LIBNCURSES(wattr_set)(__VA_ARGS__)
#define werase(...) LIBNCURSES(werase)(__VA_ARGS__)
#define wgetch(...) LIBNCURSES(wgetch)(__VA_ARGS__)
#define wmove(...) LIBNCURSES(wmove)(__VA_ARGS__)
#define wrefresh(...) LIBNCURSES(wrefresh)(__VA_ARGS__)
