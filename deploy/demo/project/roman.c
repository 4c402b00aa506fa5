#include "roman.h"

#include <string.h>

static const struct numeral {
    int value;
    const char *letters;
} numerals[] = {
    {1000, "M"}, {900, "CM"}, {500, "D"}, {400, "CD"}, {100, "C"}, {90, "XC"}, {50, "L"},
    {40, "XL"},  {10, "X"},   {9, "IX"},  {5, "V"},    {4, "IV"},  {1, "I"},   {0, NULL},
};

void roman_format(int number, char text[ROMAN_SIZE])
{
    for (const struct numeral *numeral = numerals; numeral->value > 0; numeral++) {
        for (; number >= numeral->value; number -= numeral->value) {
            for (const char *letter = numeral->letters; *letter != '\0'; letter++) {
                *text++ = *letter;
            }
        }
    }
    *text = '\0';
}

int roman_parse(const char *text)
{
    int number = 0;
    const char *rest = text;
    for (const struct numeral *numeral = numerals; numeral->value > 0; numeral++) {
        size_t length = strlen(numeral->letters);
        for (; number <= ROMAN_MAX && strncmp(rest, numeral->letters, length) == 0;
             rest += length) {
            number += numeral->value;
        }
    }
    if (number > ROMAN_MAX) {
        return 0;
    }
    char standard[ROMAN_SIZE];
    roman_format(number, standard);
    return strcmp(standard, text) == 0 ? number : 0;
}
