/* The half of screen.h that touches standard output. */
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/screen.h"

static bool locale_is_utf8(void)
{
    each_of(variable, "LC_ALL", "LC_CTYPE", "LANG") {
        const char *locale = getenv(variable);
        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

static void measure(struct screen *screen)
{
    struct winsize size = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen->width = size.ws_col ? size.ws_col : 80;
    screen->height = size.ws_row ? size.ws_row : 24;
}

struct screen screen_for_stdout(void)
{
    if (!isatty(STDOUT_FILENO) || equal(getenv("TERM"), "dumb"))
        return (struct screen){ 0 };
    struct screen screen = { .colour = is_empty(getenv("NO_COLOR")), .unicode = locale_is_utf8() };
    measure(&screen);
    return screen;
}

void screen_show(struct screen *screen)
{
    if (screen->width)
        measure(screen);
    fputs(keep_text(screen_update(screen)), stdout);
    fflush(stdout);
    scratch_free();
}
