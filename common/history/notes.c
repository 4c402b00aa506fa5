#include "common/history/notes.h"

#include <errno.h>
#include <string.h>

struct line_visitor {
    object_visitor *visit;
    void *context;
};

static int read_note(void *context, const char *id, const char *bytes, size_t length,
                     struct error *error)
{
    const struct line_visitor *lines = context;
    for (const char *end = bytes + length; bytes < end;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        size_t size = (size_t)((newline != NULL ? newline : end) - bytes);
        if (size > 0 && lines->visit(lines->context, id, bytes, size, error) < 0) {
            return -1;
        }
        bytes += size + (newline != NULL);
    }
    return 0;
}

int notes_each_line(const struct git_reader *reader, object_visitor *visit, void *context,
                    struct error *error)
{
    char tip[OBJECT_ID_SIZE];
    if (git_reader_resolve(reader, NOTES_REF, tip, error) < 0) {
        if (error->number != ENOENT) {
            return -1;
        }
        error_clear(error);
        return 0;
    }
    AUTO_GIT_OUTPUT struct git_output listing = {0};
    if (git_reader_run(reader, GIT_ARGUMENTS("ls-tree", "-r", tip), NULL, 0, &listing, error) < 0) {
        return error_wrap(error, NOTES_REF);
    }
    /* Each entry is "MODE TYPE ID", a tab and a path. The commits of a session share a note. */
    AUTO_STRINGS struct strings entries = {0};
    AUTO_STRINGS struct strings notes = {0};
    strings_split(&entries, listing.data, listing.length, '\n');
    for (size_t index = 0; index < entries.count; index++) {
        char *entry = entries.items[index];
        entry[strcspn(entry, "\t")] = '\0';
        const char *space = strrchr(entry, ' ');
        strings_add(&notes, space != NULL ? space + 1 : entry);
    }
    strings_sort_unique(&notes);
    return git_reader_each_object(reader, &notes, "blob", read_note,
                                  &(struct line_visitor){visit, context}, error);
}

int notes_add(const struct git_reader *reader, const char *commit, const struct strings *lines,
              struct error *error)
{
    AUTO_BUFFER struct buffer old = {0};
    AUTO_STRINGS struct strings all = {0};
    /* This fails where there is no note. Any other trouble stops the writing too. */
    git_run(&reader->real, GIT_ARGUMENTS("notes", "--ref", NOTES_REF, "show", commit), NULL, &old,
            &(struct error){0});
    strings_split(&all, buffer_text(&old), old.length, '\n');
    size_t known = all.count;
    for (size_t index = 0; index < lines->count; index++) {
        strings_add_unique(&all, lines->items[index]);
    }
    if (all.count == known) {
        return 0;
    }
    AUTO_BUFFER struct buffer note = {0};
    git_append_list(&note, "", &all, '\n');
    return git_run(&reader->real,
                   GIT_ARGUMENTS("notes", "--ref", NOTES_REF, "add", "--force", "--file=-", commit),
                   &note, NULL, error) < 0
               ? -1
               : 1;
}
