#include "drover/log.h"

#include <inttypes.h>
#include <stdio.h>

#include "drover/encoding.h"
#include "drover/json.h"

static const char *const names[] = { "debug", "info", "warn", "error" };
static enum log_level threshold = LOG_LEVEL_INFO;
static bool as_json;

void log_configure(const char *least_level, bool in_json)
{
    threshold = LOG_LEVEL_DEBUG;
    while (threshold < LOG_LEVEL_ERROR && !equal(names[threshold], least_level))
        threshold++;
    as_json = in_json;
}

bool log_enabled(enum log_level level)
{
    return level >= threshold;
}

const char *log_digits(char room[24], int64_t number)
{
    snprintf(room, 24, "%" PRId64, number);
    return room;
}

static void add_quoted(struct buffer *line, const char *text)
{
    auto_free char *printable = xstrdup(text);
    make_printable(printable);
    json_auto_t *string = json_string(printable);
    auto_free char *quoted = json_text(string);
    buffer_add_text(line, quoted);
}

static bool needs_quotes(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '"' || *at == '=')
            return true;
    return !*text;
}

void log_write(enum log_level level, const char *const *message_and_pairs)
{
    auto_free char *time = format_microtime(clock_unix());
    auto_buffer line = { 0 };

    if (as_json) {
        buffer_printf(&line, "{\"time\":\"%.23sZ\",\"level\":\"%s\",\"msg\":", time, names[level]);
        add_quoted(&line, message_and_pairs[0]);
    } else {
        buffer_printf(&line, "%.23sZ %-5s %s", time, names[level], message_and_pairs[0]);
        make_printable(line.data);
    }
    for (const char *const *pair = message_and_pairs + 1; pair[0]; pair += 2) {
        if (!pair[1])
            continue;
        buffer_printf(&line, as_json ? ",\"%s\":" : " %s=", pair[0]);
        if (as_json || needs_quotes(pair[1]))
            add_quoted(&line, pair[1]);
        else
            buffer_add_text(&line, pair[1]);
    }
    buffer_add_text(&line, as_json ? "}\n" : "\n");
    fwrite(line.data, 1, line.length, stderr);
}
