/* Roman numerals. */
#pragma once

enum { ROMAN_MAX = 3999, ROMAN_SIZE = 16 };

/* Writes a number from 1 to ROMAN_MAX. */
void roman_format(int number, char text[ROMAN_SIZE]);

/* The number that `text` spells in the standard form, or 0. */
int roman_parse(const char *text);
