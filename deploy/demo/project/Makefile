CFLAGS = -std=c11 -Wall -Wextra -O2

test: roman_test
	./roman_test

roman_test: roman_test.c roman.c roman.h
	$(CC) $(CFLAGS) -o $@ roman_test.c roman.c

.PHONY: test
