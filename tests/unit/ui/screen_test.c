#include "agentd/ui/screen/consent.h"
#include "agentd/ui/screen/diff.h"
#include "agentd/ui/screen/editor.h"
#include "agentd/ui/screen/keys.h"
#include "agentd/ui/screen/transcript.h"
#include "common/base/text.h"
#include "common/cli/width.h"
#include "tests/unit/unit.h"

#include <locale.h>

enum { ROUNDS = 2000, HARMLESS_PIECES = 7 };

static const char *const pieces[] = {
    "a",  "word",    " ",        "  ",   "語",       "é",      "😀",      "\t",     "\n",
    "\r", "\033[2J", "\xC2\x9B", "\xFF", "\xE8\xAA", "\u0301", "\u200D", "\uFE0F", "\U000E0041",
};

static char *random_text(uint64_t *seed, uint32_t kinds)
{
    struct buffer text = {0};
    for (uint32_t count = unit_random(seed, 60); count > 0; count--) {
        buffer_append_text(&text, pieces[unit_random(seed, kinds)]);
    }
    return buffer_steal(&text);
}

TEST(every_row_is_safe_and_fits)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_FREE char *text = random_text(&seed, ARRAY_LENGTH(pieces));
        int width = 1 + (int)unit_random(&seed, 40);
        enum wrap_mode mode = round % 2 == 0 ? WRAP_WORDS : WRAP_EXACT;
        for (const char *rest = text; *rest != '\0';) {
            AUTO_BUFFER struct buffer row = {0};
            size_t taken = wrap_row(rest, width, mode, &row);
            AUTO_FREE char *safe = text_safe(buffer_text(&row));
            assert_in_range(taken, 1, strlen(rest));
            assert_in_range(width_of_text(safe), 0, width);
            assert_string_equal(safe, buffer_text(&row));
            rest += taken;
        }
    }
}

TEST(exact_rows_join_up_to_the_text)
{
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_FREE char *text = random_text(&seed, HARMLESS_PIECES);
        AUTO_BUFFER struct buffer joined = {0};
        for (const char *rest = text; *rest != '\0';) {
            rest += wrap_row(rest, 2 + round % 30, WRAP_EXACT, &joined);
        }
        assert_string_equal(buffer_text(&joined), text);
    }
}

TEST(only_a_pause_a_lone_choice_and_a_lone_enter_confirm)
{
    static const int codes[] = {'y', 'n', 'e', ' ', PRESS_ENTER, PRESS_ENTER, PRESS_PASTE};
    static const int gaps[] = {0, 5, 100, 400, CONSENT_STILL_MS - 1, CONSENT_STILL_MS, 2000};
    uint64_t seed = 3;
    int confirmed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct consent consent = {.letters = "yn"};
        int64_t now_ms = 0;
        int last_choice = 0; /* Since a pause, with nothing but lone choices after it. */
        consent_restart(&consent, now_ms);
        for (int count = 0; count < 20; count++) {
            int code = codes[unit_random(&seed, ARRAY_LENGTH(codes))];
            int gap = gaps[unit_random(&seed, ARRAY_LENGTH(gaps))];
            bool alone = unit_random(&seed, 4) > 0;
            bool expected = last_choice != 0 && code == PRESS_ENTER && alone && gap > 5;
            consent_tick(&consent, now_ms += gap);
            assert_int_equal(consent_press(&consent, code, alone, now_ms), expected);
            if (expected) {
                assert_int_equal(consent.letters[consent.chosen], last_choice);
                confirmed++;
                break;
            }
            bool chooses = alone && (code == 'y' || code == 'n');
            last_choice = chooses && (last_choice != 0 || gap >= CONSENT_STILL_MS) ? code : 0;
        }
    }
    assert_in_range(confirmed, 1, ROUNDS - 1);
}

TEST(editing_never_splits_a_character_or_passes_the_limit)
{
    static const int codes[] = {
        PRESS_LEFT,         PRESS_RIGHT,        PRESS_UP,           PRESS_DOWN,
        PRESS_HOME,         PRESS_END,          PRESS_BACKSPACE,    PRESS_DELETE,
        PRESS_WORD_LEFT,    PRESS_WORD_RIGHT,   PRESS_CONTROL('W'), PRESS_CONTROL('K'),
        PRESS_CONTROL('U'), PRESS_CONTROL('P'), PRESS_CONTROL('N'),
    };
    uint64_t seed = 4;
    CLEANUP(editor_finish) struct editor editor = {.text.limit = 100};
    for (int round = 0; round < 10 * ROUNDS; round++) {
        editor_insert(&editor, pieces[unit_random(&seed, HARMLESS_PIECES + 2)]);
        editor_press(&editor, codes[unit_random(&seed, ARRAY_LENGTH(codes))]);
        assert_in_range(editor.text.length, editor.cursor, 100);
        assert_true(text_is_utf8(buffer_text(&editor.text), editor.cursor));
        assert_true(text_is_utf8(buffer_text(&editor.text), editor.text.length));
        assert_true(editor_rows(&editor, 30) >= 1);
    }
}

TEST(a_changed_line_that_looks_like_a_header_is_still_shown)
{
    static const char *const expected[][2] = {
        {" ", "a b"},           {" ", "new mode 100755"}, {" ", "@@ -7,2 +9,2 @@"},
        {"    7 - ", "-- a/x"}, {"    9 + ", "++ b/x"},   {"   10   ", "diff --git a/x b/x"},
    };
    CLEANUP(page_finish) struct page page = {0};
    diff_add(&page, "diff --git a/a b b/a b\nnew mode 100755\nindex 1..2\n--- a/a b\n+++ b/a b\n"
                    "@@ -7,2 +9,2 @@\n--- a/x\n+++ b/x\n diff --git a/x b/x\n");
    assert_int_equal(page.count, ARRAY_LENGTH(expected));
    for (size_t index = 0; index < page.count; index++) {
        assert_string_equal(page.lines[index].margin, expected[index][0]);
        assert_string_equal(page.lines[index].text, expected[index][1]);
    }
}

static void show(struct transcript *transcript, const char *json)
{
    struct error error = {0};
    AUTO_JSON cJSON *event = NULL;
    assert_ok(json_parse(json, strlen(json), &event, &error));
    struct feed_event decoded = feed_event_decode(event);
    transcript_show(transcript, &decoded);
}

TEST(a_retry_takes_back_only_the_reply_under_way)
{
    CLEANUP(transcript_finish) struct transcript transcript = {0};
    show(&transcript, "{\"type\": \"text\", \"text\": \"kept\"}");
    show(&transcript, "{\"type\": \"turn\"}");
    show(&transcript, "{\"type\": \"text\", \"text\": \"void\\nvoid\"}");
    show(&transcript, "{\"type\": \"retry\", \"reason\": \"again\"}");
    AUTO_BUFFER struct buffer all = {0};
    for (size_t index = 0; index < transcript.page.count; index++) {
        buffer_append_text(&all, transcript.page.lines[index].text);
    }
    assert_string_equal(all.data, "keptagain");
}

TEST(a_long_transcript_drops_its_start_and_still_marks_the_right_call)
{
    CLEANUP(transcript_finish) struct transcript transcript = {0};
    for (int round = 0; round < 30000; round++) {
        show(&transcript, "{\"type\": \"tool_call\", \"tool\": \"grep\"}");
        transcript_say(&transcript, VOICE_NOTE, "between");
        show(&transcript, "{\"type\": \"decision\", \"tool\": \"grep\", \"decision\": \"deny\"}");
        assert_string_equal(transcript.page.lines[transcript.page.count - 2].tag, "denied");
    }
    assert_in_range(transcript.page.count, 18000, 20001);
}
