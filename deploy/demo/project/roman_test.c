#include "roman.h"

#include <stdio.h>

int main(void)
{
    int failures = roman_parse("MCMXCIV") != 1994 || roman_parse("IIII") != 0;
    for (int number = 1; number <= ROMAN_MAX; number++) {
        char text[ROMAN_SIZE];
        roman_format(number, text);
        failures += roman_parse(text) != number;
    }
    printf("%d numerals checked, %d wrong\n", ROMAN_MAX, failures);
    return failures != 0;
}
