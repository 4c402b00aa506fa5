#include "agentd/protocol/session_messages.h"
#include "agentd/ui/lines/escape_filter.h"
#include "tests/unit/ui/escape_oracle.h"
#include "tests/unit/unit.h"

#define ST "\033\\"
#define UNKNOWN "\xEF\xBF\xBD"

enum { ALL_RIGHTS = TERMINAL_SET_CLIPBOARD | TERMINAL_READ_CLIPBOARD | TERMINAL_FILES };

static const char *const unchanged[] = {
    "text\r\n\t\b\a\016q\017 é ” ✳ 😀",
    "\033[1;38:2::1:2:3m\033[m\033[2J\033[10;20H\033[3;9r\033[2 q\033[!p\0337\0338\033M\033(0\033c",
    "\033[?1049h\033[?1000;1006h\033[?2004l\033[?2026h\033[4l\033=\033[>4;2m\033[>1u\033[<u",
    "\033[c\033[>c\033[>0q\033[6n\033[?u\033[?2026$p\033[?996n\033[14t\033[22;0;0t\033[23;2t",
    "\033]0;✳ A title\a\033]2;" ST "\033kwindow" ST,
    "\033]8;id=1;https://example.com/?a=b" ST "link\033]8;;" ST,
    "\033]11;?\a\033]4;1;rgb:ff/00/00" ST "\033]104\a\033]112\a\033]9;4;1;50\a\033]133;A\a",
    "\033]7501;?\a\033]7501;state=working:app=codex" ST,
    "\033P+q544e;436f" ST "\033P$q q" ST "\033P=1s" ST,
    "\033P0;1q\"1;1;2;2#0~~" ST "\033_Ga=T,f=100,t=d,z=-1;AAAA" ST "\033_Gm=0;AA==" ST
    "\033_Ga=d" ST,
};

/* What is sent, what is shown of it, and the rights that it lacked. */
static const struct {
    const char *sent;
    const char *shown;
    unsigned refused;
} changed[] = {
    {"\033]52;c;aGk=\a", "", TERMINAL_SET_CLIPBOARD},
    {"\033]52;;aGk=" ST, "", TERMINAL_SET_CLIPBOARD},
    {"\033]52;c;?\a", "", TERMINAL_READ_CLIPBOARD},
    {"\033]52;c;aGk=;?\a", "", TERMINAL_SET_CLIPBOARD | TERMINAL_READ_CLIPBOARD},
    {"\033]5522;type=read;Lg==" ST, "", TERMINAL_SET_CLIPBOARD | TERMINAL_READ_CLIPBOARD},
    {"\033]1337;Copy=:aGk=\a", "", TERMINAL_SET_CLIPBOARD},
    {"\033]5113;ac=send;id=1" ST, "", TERMINAL_FILES},
    {"\033]1337;File=name=YQ==:aGk=\a", "", TERMINAL_FILES},
    {"\033_Ga=T,t=f;L2E=" ST "\033_Gt=d,t=t;L2E=" ST "\033_Gt=s;L2E=" ST, "", TERMINAL_FILES},

    /* In disguise. */
    {"\033\r]5\n2;c;aG\177k=\a", "\r", TERMINAL_SET_CLIPBOARD},
    {"\033]0;title\033]52;c;aGk=\a", "\033]0;title" ST, TERMINAL_SET_CLIPBOARD},
    {"\033[1\033]52;c;aGk=\xC2\x9C", "", TERMINAL_SET_CLIPBOARD},
    {"\033Ptmux;\033\033]52;c;aGk=\a" ST, "", TERMINAL_SET_CLIPBOARD},
    {"\033P\033]52;c;aGk=\a" ST, "", TERMINAL_SET_CLIPBOARD},
    {"\033\033[i]52;c;aGk=\a", "]52;c;aGk=\a", 0},
    {"\033]052;c;aGk=\a\033] 52;c;aGk=\a\033]4294967348;c;aGk=\a", "", 0},
    {"\xC2\x9D"
     "52;c;aGk=\xC2\x9C",
     "52;c;aGk=", 0},
    {"\x9D"
     "52;c;aGk=\x9C",
     UNKNOWN "52;c;aGk=" UNKNOWN, 0},
    {"\xC0\x9B]52;\xC2\033[i\x9D", UNKNOWN UNKNOWN "]52;" UNKNOWN UNKNOWN, 0},
    {"\033]0;a\030b\033[1\032m\033[1ém", "bmém", 0},
    {"\033_Gt =f;L2E=" ST "\033_Ga=T,,t=f;L2E=" ST, "", 0},

    /* Remote control, the shell's integration, fonts and programmed keys. */
    {"\033P@kitty-cmd{}" ST "\033P1000p" ST "\033]1337;CopyToClipboard=\a\033]9;7;calc\a", "", 0},
    {"\033]7;file:///tmp\a\033]633;E;ls\a\033]50;?\a\033]46;log\a\033P1;1|17/6c73" ST, "", 0},
    {"\033]133;P;CmdLine=ls\a\033]7501;?ls\a\033]21;ls=?\a", "", 0},
    {"\033^private" ST "\033Xstring" ST "\033_other" ST, "", 0},

    /* Printing, the window, and answers that a command chooses. */
    {"\033[5i\033[?4i\033[3;0;0t\033[8;1;1t\033[2t\033[99t\033[12;1]", "", 0},
    {"\033[21t\033[20t\033[021t\005\033Z\033P$qls" ST "\033P+qls" ST "\033[1;1;1;1;1;1*y", "", 0},

    /* Other ways of parsing. */
    {"\033%@\033 G\033[62;0\"p\033[?2l\033[?02l\033[?38h\033[?4294967298l\033[?1:2l", "", 0},
    {"\033[?3;4l\033[?46;25;5522;7h\033[2;4h", "\033[?4l\033[?25;7h\033[4h", 0},
    {"\033[4;2?l\033[1>m\033[??2l\033[ 5i", "", 0},
    {"**\030B00", "**B00", 0},

    {"\033]9;Done\a\033]777;notify;a;b\a\033]99;d=0;a" ST "\033]99;p=body;b" ST, "\a\a\a", 0},
    {"\033]Rafter\033]P1ff0000after", "\033]R" ST "after\033]P1ff0000" ST "after", 0},
};

static char *filtered(struct escape_filter *filter, const char *sent)
{
    struct buffer out = {0};
    escape_filter_feed(filter, sent, strlen(sent), &out);
    escape_filter_finish(filter);
    return buffer_steal(&out);
}

TEST(what_draws_passes_unchanged)
{
    for (size_t index = 0; index < ARRAY_LENGTH(unchanged); index++) {
        struct escape_filter filter = {0};
        AUTO_FREE char *shown = filtered(&filter, unchanged[index]);
        assert_string_equal(shown, unchanged[index]);
        assert_int_equal(filter.refused, 0);
    }
}

TEST(what_acts_outside_the_screen_is_dropped)
{
    for (size_t index = 0; index < ARRAY_LENGTH(changed); index++) {
        struct escape_filter filter = {0};
        AUTO_FREE char *shown = filtered(&filter, changed[index].sent);
        assert_string_equal(shown, changed[index].shown);
        assert_int_equal(filter.refused, changed[index].refused);
    }
}

TEST(a_right_passes_its_own_sequences_and_no_others)
{
    for (size_t index = 0; index < ARRAY_LENGTH(changed); index++) {
        for (unsigned rights = 0; rights <= ALL_RIGHTS; rights++) {
            struct escape_filter filter = {.rights = rights};
            AUTO_FREE char *shown = filtered(&filter, changed[index].sent);
            unsigned needs = changed[index].refused;
            assert_int_equal(filter.refused, needs & ~rights);
            assert_int_equal(text_equal(shown, changed[index].shown),
                             needs == 0 || filter.refused != 0);
        }
    }
}

TEST(an_8_bit_terminal_finds_no_sequence_inside_a_character)
{
    struct escape_filter filter = {.may_be_8_bit = true};
    AUTO_FREE char *shown = filtered(&filter, "caf\xE9 ”52;c;aGk=\a\033]0;“”52;c;aGk=\a\x9D");
    assert_string_equal(shown, "caf\xE9 ”" ST "52;c;aGk=\a\033]0;?"
                               "?52;c;aGk=\a" UNKNOWN);
}

TEST(an_endless_sequence_takes_bounded_memory_and_is_dropped)
{
    static char digits[1 << 16];
    memset(digits, '1', sizeof(digits));
    const char *const kinds[][2] = {{"\033Pq", ST "end"}, {"\033]0;", "\aend"}, {"\033[", "mend"}};
    for (size_t index = 0; index < ARRAY_LENGTH(kinds); index++) {
        struct escape_filter filter = {0};
        AUTO_BUFFER struct buffer out = {0};
        escape_filter_feed(&filter, kinds[index][0], strlen(kinds[index][0]), &out);
        for (size_t sent = 0; sent < ESCAPE_LONGEST + sizeof(digits); sent += sizeof(digits)) {
            escape_filter_feed(&filter, digits, sizeof(digits), &out);
        }
        assert_int_equal(out.length, 0);
        assert_in_range(filter.sequence.length, 1, ESCAPE_LONGEST);
        AUTO_FREE char *shown = filtered(&filter, kinds[index][1]);
        assert_string_equal(shown, "end");
    }
}

/* Joins slices of the cases above, with a stray byte now and then. */
static void make_output(uint64_t *seed, struct buffer *sent)
{
    for (uint32_t piece = unit_random(seed, 12); piece-- > 0;) {
        const char *source = unit_random(seed, 3) == 0
                                 ? unchanged[unit_random(seed, ARRAY_LENGTH(unchanged))]
                                 : changed[unit_random(seed, ARRAY_LENGTH(changed))].sent;
        source += unit_random(seed, 2) * unit_random(seed, (uint32_t)strlen(source));
        buffer_append(sent, source, 1 + unit_random(seed, (uint32_t)strlen(source)));
        if (unit_random(seed, 4) == 0) {
            buffer_append_byte(sent, (char)unit_random(seed, 256));
        }
    }
}

TEST(any_cutting_gives_the_same_output_and_each_piece_is_whole_and_harmless)
{
    uint64_t seed = 52;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer sent = {0};
        AUTO_BUFFER struct buffer at_once = {0};
        AUTO_BUFFER struct buffer in_pieces = {0};
        CLEANUP(escape_filter_finish) struct escape_filter whole = {0};
        CLEANUP(escape_filter_finish) struct escape_filter cut = {0};
        make_output(&seed, &sent);
        escape_filter_feed(&whole, buffer_text(&sent), sent.length, &at_once);
        for (size_t done = 0; done < sent.length;) {
            size_t length = 1 + unit_random(&seed, sent.length - done < 9 ? 1 : 9);
            size_t before = in_pieces.length;
            escape_filter_feed(&cut, sent.data + done, length, &in_pieces);
            assert_true(
                oracle_is_harmless(buffer_text(&in_pieces) + before, in_pieces.length - before));
            done += length;
        }
        assert_string_equal(buffer_text(&in_pieces), buffer_text(&at_once));
        assert_int_equal(cut.refused, whole.refused);
    }
}

TEST(the_oracle_objects_to_each_case_before_it_is_filtered)
{
    for (size_t index = 0; index < ARRAY_LENGTH(changed); index++) {
        assert_false(oracle_is_harmless(changed[index].sent, strlen(changed[index].sent)));
    }
}
