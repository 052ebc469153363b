#include "cli/screen.h"

#define COLUMN_GAP 3
#define BAR_WIDTH 20
#define NARROWEST_PARAGRAPH 20

struct cell {
    const char *text;
    enum tone tone;
};

void screen_free(struct screen *screen)
{
    buffer_free(&screen->text);
    free(TAKE(screen->shown));
}

static const char *printable(char *text)
{
    make_printable(text);
    return keep_text(text);
}

/* The columns up to the end of the line, at one for each character and none for our colours. */
static int line_width(const char *line)
{
    int width = 0;
    for (const char *at = line; *at && *at != '\n'; at++) {
        if (*at == '\033')
            at += strcspn(at, "m");
        else
            width += (*at & 0xc0) != 0x80;
    }
    return width;
}

static void paint(struct screen *screen, enum tone tone, const char *text, size_t length)
{
    static const char *const codes[] = {
        [BOLD] = "1", [FAINT] = "2", [GOOD] = "32", [BUSY] = "33", [BAD] = "31",
    };
    if (screen->colour && tone != PLAIN && length)
        buffer_printf(&screen->text, "\033[%sm%.*s\033[0m", codes[tone], (int)length, text);
    else
        buffer_add(&screen->text, text, length);
}

static void pad(struct screen *screen, int columns)
{
    buffer_printf(&screen->text, "%*s", columns, "");
}

void end_line(struct screen *screen)
{
    buffer_add_text(&screen->text, "\n");
}

void say(struct screen *screen, enum tone tone, const char *pattern, ...)
{
    const char *text = printable(format_arguments(pattern));
    paint(screen, tone, text, strlen(text));
}

void say_line(struct screen *screen, enum tone tone, const char *pattern, ...)
{
    say(screen, tone, "%s", TEXT_OF_ARGUMENTS(pattern));
    end_line(screen);
}

/* The bytes of the words that fit. A word longer than the line stays whole, to be copied. */
static size_t words_within(const char *text, size_t room)
{
    if (strlen(text) <= room)
        return strlen(text);
    const char *space = memrchr(text, ' ', room + 1);
    return space ? (size_t)(space - text) : strcspn(text, " ");
}

void say_wrapped(struct screen *screen, enum tone tone, const char *pattern, ...)
{
    const char *text = printable(format_arguments(pattern));
    const char *drawn = buffer_text(&screen->text), *last_break = strrchr(drawn, '\n');
    int column = line_width(last_break ? last_break + 1 : drawn);
    size_t room =
        screen->width - column >= NARROWEST_PARAGRAPH ? (size_t)(screen->width - column) : SIZE_MAX;
    for (const char *rest = text;; pad(screen, column)) {
        size_t length = words_within(rest, room);
        paint(screen, tone, rest, length);
        end_line(screen);
        rest += length + strspn(rest + length, " ");
        if (!*rest)
            return;
    }
}

static const char *repeat(const char *mark, int times)
{
    return keep_text(replace_all(textf("%*s", times, ""), " ", mark));
}

void say_progress(struct screen *screen, int64_t done, int64_t total)
{
    double part = total > 0 ? (double)MIN(MAX(done, 0), total) / (double)total : 0;
    int filled = (int)(part * BAR_WIDTH);
    say(screen, PLAIN, "[");
    say(screen, GOOD, "%s", repeat(screen->unicode ? "█" : "#", filled));
    say(screen, FAINT, "%s", repeat(screen->unicode ? "░" : "-", BAR_WIDTH - filled));
    say(screen, PLAIN, "]");
}

struct table table_with(const char *const *headings)
{
    struct table table = { 0 };
    bool any = false;
    for (; headings[table.columns]; table.columns++)
        any |= *headings[table.columns] != '\0';
    for (size_t i = 0; any && i < table.columns; i++)
        cell(&table, FAINT, "%s", headings[i]);
    return table;
}

void cell(struct table *table, enum tone tone, const char *pattern, ...)
{
    if (!(table->count & (table->count - 1))) { /* full at each power of two */
        struct cell *more = keep_zeroed(2 * table->count + 1, sizeof(*more));
        table->cells =
            table->count ? memcpy(more, table->cells, table->count * sizeof(*more)) : more;
    }
    table->cells[table->count++] = (struct cell){ printable(format_arguments(pattern)), tone };
}

void text_cell(struct table *table, enum tone tone, const char *text)
{
    cell(table, is_empty(text) ? FAINT : tone, "%s", is_empty(text) ? "-" : text);
}

void say_table(struct screen *screen, const struct table *table)
{
    assert(table->columns && table->count % table->columns == 0);
    auto_free int *widths = xcalloc(table->columns, sizeof(*widths));
    for (size_t i = 0; i < table->count; i++) {
        int width = line_width(table->cells[i].text);
        widths[i % table->columns] = MAX(widths[i % table->columns], width);
    }
    for (size_t row = 0; row < table->count; row += table->columns) {
        int gap = table->indent; /* written only before text, so that no line ends in spaces */
        for (size_t column = 0; column < table->columns; column++) {
            const struct cell *next = &table->cells[row + column];
            if (*next->text) {
                pad(screen, gap);
                paint(screen, next->tone, next->text, strlen(next->text));
                gap = 0;
            }
            gap += widths[column] - line_width(next->text) + COLUMN_GAP;
        }
        end_line(screen);
    }
}

const char *age_text(millis span)
{
    long seconds = MAX(span, 0) / SECONDS, minutes = seconds / 60, hours = minutes / 60;
    if (minutes < 2)
        return textf("%lds", seconds);
    if (minutes < 10 && seconds % 60)
        return textf("%ldm%lds", minutes, seconds % 60);
    if (hours < 3)
        return textf("%ldm", minutes);
    return hours < 48 ? textf("%ldh", hours) : textf("%ldd", hours / 24);
}

static int rows_of(const struct screen *screen, const char *text)
{
    int rows = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        rows += 1 + MAX(line_width(text) - 1, 0) / screen->width;
    return rows;
}

char *screen_update(struct screen *screen)
{
    auto_free char *before = screen->shown;
    screen->shown = buffer_take(&screen->text);
    if (equal(before, screen->shown))
        return xstrdup("");
    if (is_empty(before))
        return xstrdup(screen->shown);
    if (!screen->width)
        return format("\n%s", screen->shown);
    int rows = rows_of(screen, before);
    if (rows >= screen->height) /* its top has scrolled away */
        return format("\033[H\033[J%s", screen->shown);
    return format("\r\033[%dA\033[J%s", rows, screen->shown);
}
