/*
 * Text for people. Drawing only fills a buffer, so a view is a pure function that a test can read.
 * Whatever is drawn is made printable first: text from a cluster cannot steer the terminal.
 *
 *     say(screen, BOLD, "%s", name);
 *     say_line(screen, PLAIN, " is ready");
 *     screen_show(screen);
 */
#pragma once

#include "cli/texts.h"

enum tone { PLAIN, BOLD, FAINT, GOOD, BUSY, BAD };

/* Zeroed, it draws as for a pipe: no colour, ASCII marks, and lines of any length. */
struct screen {
    struct buffer text;
    bool colour, unicode;
    int width, height; /* 0: not a terminal */
    char *shown;       /* what screen_show printed last */
};

#define auto_screen CLEANUP(screen_free) struct screen
void screen_free(struct screen *screen);

/* A newline in the text becomes a space; only say_line and end_line end a line. */
void say(struct screen *screen, enum tone tone, const char *pattern, ...) PRINTF(3, 4);
void say_line(struct screen *screen, enum tone tone, const char *pattern, ...) PRINTF(3, 4);
void end_line(struct screen *screen);

/* Ends the line too. On a terminal it breaks between words, and goes on in the same column. */
void say_wrapped(struct screen *screen, enum tone tone, const char *pattern, ...) PRINTF(3, 4);

/* "[#####---------------]" */
void say_progress(struct screen *screen, int64_t done, int64_t total);

/* Cells fill rows from the left: `table = table_new("NAME", "READY"); cell(&table, ...)`. */
struct table {
    struct cell *cells; /* kept */
    size_t count, columns;
    int indent;
};

#define table_new(...) table_with((const char *const[]){ __VA_ARGS__, NULL })
struct table table_with(const char *const *headings); /* if all are "", they take no row */
void cell(struct table *table, enum tone tone, const char *pattern, ...) PRINTF(3, 4);
void text_cell(struct table *table, enum tone tone, const char *text); /* NULL or "": a dash */
void say_table(struct screen *screen, const struct table *table);

/* As kubectl shows ages: "45s", "3m20s", "5h", "12d". */
const char *age_text(millis span);

/* Colour only on a terminal, and not with NO_COLOR or TERM=dumb. */
struct screen screen_for_stdout(void);

/*
 * Prints what was drawn, and empties the screen for the next picture. That one replaces this on a
 * terminal; elsewhere it follows after an empty line, unless it is the same. It frees all that was
 * kept.
 */
void screen_show(struct screen *screen);

/* The pure half of screen_show: what to write. */
char *screen_update(struct screen *screen);
