#include "agentd/ui/lines/escape_rules.h"

#include "common/base/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE64 LETTERS DIGITS "+/="
#define COLOURS LETTERS DIGITS " #./:;?"

enum {
    LONGEST_CONTROL = 256,
    LONGEST_TEXT = 8192, /* Of a string that carries no image, file or clipboard. */
    CLIPBOARD_BOTH_WAYS = TERMINAL_SET_CLIPBOARD | TERMINAL_READ_CLIPBOARD,
};

/*
 * Control sequences, as the private marker, the intermediate characters and the final one, with _
 * for a space. The answers to these queries hold only numbers and the terminal's name. Among those
 * left out are printing (i), reading the screen back (*y) and a switch to 8-bit controls ("p).
 */
static const char shapes[] =
    " m H K J A B C D E F G I L M P S T X Z @ ` a b d e f g j k r s u ?J ?K ?W" /* Drawing. */
    " _@ _A \"q $r $t $v $x $z ${ *x '} '~ #{ #} #P #Q !p"
    " _q >_q ?c"                       /* The cursor's shape. */
    " >m >n >u <u =u >s"               /* The keyboard and the mouse. */
    " c >c =c >q n ?n ?m ?u ?S $p ?$p" /* Queries. */
    " ";

static const char standard_modes[] = " 4 20 34 ";

/*
 * Among those left out are the VT52 and Tektronix emulations (2, 38), which parse differently,
 * resizing (3), printing (18, 19), logging to a file (46), and those about selections, pastes and
 * raising the window (1040 to 1044, 5522).
 */
static const char private_modes[] =
    " 4 5 6 7 12 25 45 47 69 80 1010 1011 1045 1047 1048 1049 1070 2026 2027 8452" /* Drawing. */
    " 1 8 66 67 1034 1035 1036 1037 1039 2004 7727 9001"                           /* Keys. */
    " 9 1000 1002 1003 1005 1006 1007 1015 1016"                                   /* The mouse. */
    " 1004 2031 2048" /* Reports of the focus, the theme and the size. */
    " ";

/* Reports of the size, and saving and restoring the title. A report of the title would type it. */
static const char window_operations[] = " 14 16 18 19 22 23 ";

/* The settings that may be asked for. Some terminals repeat a request that they do not know. */
static const char *const setting_requests[] = {"P$qm", "P$qr", "P$qs", "P$q q", "P$q\"q"};

/* The first row whose `start` fits decides. "]" is OSC, "P" is DCS and "_" is APC. */
static const struct string_rule {
    const char *start;
    const char *alphabet; /* Of the rest. NULL is any text. */
    unsigned needs;
    bool rings; /* A desktop notification, which becomes a bell. */
} string_rules[] = {
    /* Titles, links, sized text, the pointer, progress, a program's status and prompt marks. */
    {.start = "]0;"},
    {.start = "]1;"},
    {.start = "]2;"},
    {.start = "k"},
    {.start = "]8;"},
    {.start = "]66;"},
    {"]22;", .alphabet = LETTERS "_-,<>="},
    {"]9;4;", .alphabet = DIGITS ";"},
    {"]7501;?", .alphabet = ""},
    {"]7501;", .alphabet = BASE64 ":._-"},
    {"]133;A", .alphabet = LETTERS DIGITS ";=_-"},
    {"]133;", .alphabet = DIGITS "BCD;"},

    /* Colours: setting, asking and resetting. The last two are the Linux console's. */
    {"]4;", .alphabet = COLOURS},
    {"]10;", .alphabet = COLOURS},
    {"]11;", .alphabet = COLOURS},
    {"]12;", .alphabet = COLOURS},
    {"]17;", .alphabet = COLOURS},
    {"]19;", .alphabet = COLOURS},
    {"]104;", .alphabet = DIGITS ";"},
    {"]104", .alphabet = ""},
    {"]110", .alphabet = ";"},
    {"]111", .alphabet = ";"},
    {"]112", .alphabet = ";"},
    {"]117", .alphabet = ";"},
    {"]119", .alphabet = ";"},
    {"]P", .alphabet = HEX},
    {"]R", .alphabet = ""},

    /* Asking for a terminfo capability, and the older form of synchronised output. */
    {"P+q", .alphabet = HEX ";"},
    {"P=1s", .alphabet = ""},
    {"P=2s", .alphabet = ""},

    {"]9;", .rings = true},
    {"]777;notify;", .rings = true},

    {"]52;", .needs = TERMINAL_SET_CLIPBOARD},
    {"]5522;", .needs = CLIPBOARD_BOTH_WAYS},
    {"]1337;Copy=", .needs = TERMINAL_SET_CLIPBOARD},
    {"]5113;", .needs = TERMINAL_FILES},
    {"]1337;File=", .needs = TERMINAL_FILES},
};

/* Whether a list with a space around each word has this one. */
static bool lists(const char *list, const char *word, size_t length)
{
    char spaced[8] = " ";
    if (length == 0 || length > sizeof(spaced) - 3) {
        return false;
    }
    memcpy(spaced + 1, word, length);
    spaced[length + 1] = ' ';
    return strstr(list, spaced) != NULL;
}

static bool is_made_of(const char *text, const char *alphabet)
{
    return text[strspn(text, alphabet)] == '\0';
}

static void pass(const char *sequence, struct buffer *out)
{
    buffer_append_byte(out, '\033');
    buffer_append_text(out, sequence);
}

void escape_judge_short(const char *sequence, struct buffer *out)
{
    size_t length = strlen(sequence);
    bool picks_characters = length == 2 && strchr("()*+", sequence[0]) != NULL;
    if (picks_characters || lists(" 7 8 6 9 D E H M = > c g #3 #4 #5 #6 #8 ", sequence, length)) {
        pass(sequence, out);
    }
}

static void pass_modes(const char *marker, const char *numbers, char final, struct buffer *out)
{
    size_t before = out->length;
    while (*numbers != final) {
        size_t length = strspn(numbers, DIGITS ":");
        if (lists(marker[0] == '?' ? private_modes : standard_modes, numbers, length)) {
            buffer_append_text(out, out->length == before ? "\033[" : ";");
            buffer_append_text(out, out->length == before + 2 ? marker : "");
            buffer_append(out, numbers, length);
        }
        numbers += length + (numbers[length] == ';');
    }
    if (out->length > before) {
        buffer_append_byte(out, final);
    }
}

void escape_judge_control(const char *sequence, struct buffer *out)
{
    bool is_private = sequence[1] >= '<' && sequence[1] <= '?';
    const char *numbers = sequence + 1 + is_private;
    const char *ending = numbers + strspn(numbers, DIGITS ":;");
    size_t length = strlen(ending);
    if (length == 0 || length > 2 || (length == 2 && ending[0] >= '0') ||
        ending - sequence > LONGEST_CONTROL) {
        return;
    }
    char shape[4] = {sequence[1]};
    memcpy(shape + is_private, ending, length + 1);
    shape[is_private] = ending[0] == ' ' ? '_' : ending[0];
    length += is_private;
    if (lists(shapes, shape, length) ||
        (text_equal(shape, "t") && lists(window_operations, numbers, strcspn(numbers, ";t")))) {
        pass(sequence, out);
    } else if (lists(" h l ?h ?l ?s ?r ", shape, length)) {
        pass_modes(is_private ? "?" : "", numbers, ending[0], out);
    }
}

static bool is_sixel_image(const char *string)
{
    return string[0] == 'P' && string[1 + strspn(string + 1, DIGITS ";")] == 'q';
}

/* The key t of a kitty image says where its data is. Any place but d, the string, is a file. */
static bool is_kitty_image(const char *string, unsigned *needs)
{
    if (!text_starts_with(string, "_G")) {
        return false;
    }
    const char *key = string + 2;
    while (*key != ';' && *key != '\0') {
        size_t length = key[1] == '=' ? strspn(key + 2, LETTERS DIGITS "-") : 0;
        const char *end = length > 0 ? key + 2 + length : key;
        if (length == 0 || strchr(LETTERS, key[0]) == NULL || strchr(",;", *end) == NULL) {
            return false;
        }
        *needs |= key[0] == 't' && (length > 1 || key[2] != 'd') ? TERMINAL_FILES : 0;
        key = end + (*end == ',');
    }
    return *key == '\0' || is_made_of(key + 1, BASE64);
}

static const struct string_rule *find_rule(const char *string)
{
    for (size_t index = 0; index < ARRAY_LENGTH(string_rules); index++) {
        if (text_starts_with(string, string_rules[index].start)) {
            return &string_rules[index];
        }
    }
    return NULL;
}

/* Whether the string may ever be sent, and with which rights. */
static bool is_listed(const char *string, size_t length, unsigned *needs)
{
    const struct string_rule *rule = find_rule(string);
    if (rule == NULL) {
        return is_sixel_image(string) || is_kitty_image(string, needs) ||
               TEXT_IN_ARRAY(string, setting_requests);
    }
    const char *rest = string + strlen(rule->start);
    bool asks = text_equal(rule->start, "]52;") && strchr(rest, '?') != NULL;
    bool only_asks = asks && text_equal(rest + strspn(rest, LETTERS DIGITS), ";?");
    *needs = only_asks ? TERMINAL_READ_CLIPBOARD : asks ? CLIPBOARD_BOTH_WAYS : rule->needs;
    return !rule->rings && (*needs != 0 || length <= LONGEST_TEXT) &&
           (rule->alphabet == NULL || is_made_of(rest, rule->alphabet));
}

/* After "]9;", a number and a semicolon make one of ConEmu's commands. kitty's has several parts.
 */
static bool is_notification(const char *string)
{
    const struct string_rule *rule = find_rule(string);
    if (rule == NULL) {
        return text_starts_with(string, "]99;") && strstr(string, "p=body") != NULL;
    }
    const char *rest = string + strlen(rule->start);
    return rule->rings && strchr(";", rest[strspn(rest, DIGITS)]) == NULL;
}

unsigned escape_judge_string(const struct buffer *string, const char *terminator, unsigned rights,
                             struct buffer *out)
{
    const char *text = buffer_text(string);
    unsigned needs = 0;
    if (!is_listed(text, string->length, &needs)) {
        buffer_append_text(out, is_notification(text) ? "\a" : "");
        return 0;
    }
    if ((needs & ~rights) == 0 && !string->overflowed) {
        pass(text, out);
        buffer_append_text(out, terminator);
    }
    return needs & ~rights;
}
