#include "drover/flags.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "drover/encoding.h"

#define MAX_FLAGS 64
#define HELP_COLUMN 34

struct parser {
    const struct command_line *line;
    const struct flag *flags[MAX_FLAGS];
    bool given[MAX_FLAGS];
    size_t count;
    char **rest, **end;
};

static struct parser parser_for(const struct command_line *line)
{
    struct parser parser = { .line = line };
    for (size_t table = 0; table < ARRAY_LEN(line->tables); table++) {
        for (const struct flag *flag = line->tables[table]; flag && flag->name; flag++) {
            assert(parser.count < MAX_FLAGS);
            parser.flags[parser.count++] = flag;
        }
    }
    return parser;
}

static void list_add(struct flag_list *list, const char *item)
{
    list->items = xrealloc(list->items, (list->count + 2) * sizeof(*list->items));
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

void flag_list_free(struct flag_list *list)
{
    free(list->items);
    *list = (struct flag_list){ 0 };
}

static bool is_choice(const char *choices, const char *value)
{
    auto_free char *all = format("|%s|", choices);
    auto_free char *one = format("|%s|", value);
    return !contains(value, "|") && contains(all, one);
}

static bool store(const struct flag *flag, const char *value, struct error *error)
{
    if (flag->list) {
        list_add(flag->list, value);
    } else if (flag->boolean) {
        if (!is_choice("true|false|1|0", value))
            return error_set(error, "\"%s\" is neither true nor false", value);
        *flag->boolean = is_choice("true|1", value);
    } else if (flag->integer) {
        int max = flag->max ? flag->max : INT_MAX;
        int64_t number;
        if (!parse_int64(value, &number) || number < flag->min || number > max)
            return error_set(error, "\"%s\" is not a number from %d to %d", value, flag->min, max);
        *flag->integer = (int)number;
    } else if (flag->duration) {
        if (!parse_duration(value, flag->duration))
            return error_set(error, "\"%s\" is not a duration such as 500ms or 1h30m", value);
    } else {
        if (flag->choices && !is_choice(flag->choices, value))
            return error_set(error, "\"%s\" is not one of %s", value, flag->choices);
        *flag->string = value;
    }
    return true;
}

static bool refuse_unknown(const struct parser *p, const char *word, struct error *error)
{
    const char *names[MAX_FLAGS + 2] = { "help", "version" };
    for (size_t i = 0; i < p->count; i++)
        names[i + 2] = p->flags[i]->name;
    auto_free char *written = xstrndup(word, strcspn(word, "=")); /* the value may be a secret */
    const char *nearest = nearest_word(written + strspn(written, "-"), names, p->count + 2);
    if (nearest)
        return error_set(error, "unknown flag %s; did you mean --%s?", written, nearest);
    return error_set(error, "unknown flag %s; see --help", written);
}

/* The index of the flag that `word` names, or -1, and the value attached to it, or NULL. */
static int find_flag(const struct parser *p, const char *word, const char **attached)
{
    bool is_long = word[1] == '-';
    const char *start = word + (is_long ? 2 : 1);
    struct span name = { start, strcspn(start, "=") };
    for (size_t i = 0; i < p->count; i++) {
        if (!span_is(name, p->flags[i]->name))
            continue;
        *attached = start[name.length] ? start + name.length + 1 : NULL;
        return is_long ? (int)i : -1; /* -namespace is a slip, not "-n amespace" */
    }
    for (size_t i = 0; !is_long && i < p->count; i++) {
        if (p->flags[i]->letter != *start)
            continue;
        *attached = start[1] ? start + 1 + (start[1] == '=') : NULL;
        return (int)i;
    }
    return -1;
}

static bool take_flag(struct parser *p, const char *word, struct error *error)
{
    const char *value = NULL;
    int index = find_flag(p, word, &value);
    if (index < 0)
        return refuse_unknown(p, word, error);
    const struct flag *flag = p->flags[index];
    if (!value && flag->boolean)
        value = "true";
    if (!value && (p->rest == p->end || starts_with(*p->rest, "--")))
        return error_set(error, "--%s needs a value", flag->name);
    p->given[index] = true;
    return store(flag, value ? value : *p->rest++, error) || error_wrap(error, "--%s", flag->name);
}

static bool take_argument(const struct parser *p, const char *word, struct error *error)
{
    if (!p->line->arguments)
        return error_set(error, "unexpected argument \"%s\"; see --help", word);
    list_add(p->line->arguments, word);
    return true;
}

static char *variable_of(const struct flag *flag)
{
    char *name = format("DROVER_%s", flag->name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return name;
}

static bool take_environment(const struct parser *p, struct error *error)
{
    for (size_t i = 0; i < p->count; i++) {
        auto_free char *name = variable_of(p->flags[i]);
        const char *value = getenv(name);
        if (!p->given[i] && !is_empty(value) && !store(p->flags[i], value, error))
            return error_wrap(error, "%s", name);
    }
    return true;
}

static bool is_built_in(const struct parser *p, const char *word, const char *built_in)
{
    const char *unused;
    return equal(word, built_in) && find_flag(p, word, &unused) < 0;
}

enum flags_result flags_parse(const struct command_line *line, int argc, char **argv,
                              struct error *error)
{
    struct parser p = parser_for(line);
    p.rest = argv + MIN(argc, 1);
    p.end = argv + argc;
    for (bool flags_ended = false; p.rest < p.end;) {
        const char *word = *p.rest++;
        bool is_flag = !flags_ended && word[0] == '-' && word[1];
        if (is_flag && (is_built_in(&p, word, "--help") || is_built_in(&p, word, "-h")))
            return FLAGS_HELP;
        if (is_flag && is_built_in(&p, word, "--version"))
            return FLAGS_VERSION;
        if (is_flag && equal(word, "--"))
            flags_ended = true;
        else if (!(is_flag ? take_flag(&p, word, error) : take_argument(&p, word, error)))
            return FLAGS_BAD;
    }
    return !line->environment || take_environment(&p, error) ? FLAGS_OK : FLAGS_BAD;
}

static void describe_default(struct buffer *text, const struct flag *flag)
{
    if (flag->string && !is_empty(*flag->string))
        buffer_printf(text, " (default: %s)", *flag->string);
    else if (flag->integer && *flag->integer)
        buffer_printf(text, " (default: %d)", *flag->integer);
    else if (flag->boolean && *flag->boolean)
        buffer_add_text(text, " (default: true)");
    else if (flag->duration && *flag->duration)
        buffer_printf(text, " (default: %.10gs)", (double)*flag->duration / SECONDS);
}

static void describe(struct buffer *text, const struct flag *flag)
{
    const char *value = flag->choices ? flag->choices : flag->value_name;
    auto_free char *letter = flag->letter ? format("-%c,", flag->letter) : xstrdup("");
    auto_free char *form = format("  %-3s --%s %s", letter, flag->name, value ? value : "");
    if (strlen(form) + 2 > HELP_COLUMN)
        buffer_printf(text, "%s\n%*s%s", form, HELP_COLUMN, "", flag->help);
    else
        buffer_printf(text, "%-*s%s", HELP_COLUMN, form, flag->help);
    describe_default(text, flag);
    buffer_add_text(text, "\n");
}

char *flags_help(const struct command_line *line)
{
    struct parser p = parser_for(line);
    struct buffer text = { 0 };
    buffer_printf(&text, "Usage: %s %s\n\n", line->program, line->usage ? line->usage : "[flags]");
    if (line->summary)
        buffer_printf(&text, "%s\n\n", line->summary);
    buffer_add_text(&text, "Flags:\n");
    for (size_t i = 0; i < p.count; i++)
        describe(&text, p.flags[i]);
    if (is_built_in(&p, "--version", "--version"))
        describe(&text, &(struct flag){ "version", .help = "print the version" });
    describe(&text, &(struct flag){ "help", 'h', .help = "print this text" });
    if (line->environment && p.count) {
        auto_free char *variable = variable_of(p.flags[0]);
        buffer_printf(&text, "\nEach flag has a variable: %s sets --%s.\n", variable,
                      p.flags[0]->name);
    }
    return buffer_take(&text);
}

bool flags_read(const struct command_line *line, int argc, char **argv, int *exit_code)
{
    auto_free char *help = flags_help(line);
    struct error error;
    enum flags_result result = flags_parse(line, argc, argv, &error);
    if (result == FLAGS_OK)
        return true;
    if (result == FLAGS_HELP)
        fputs(help, stdout);
    else if (result == FLAGS_VERSION)
        printf("%.*s %s\n", (int)strcspn(line->program, " "), line->program, DROVER_VERSION);
    else
        fprintf(stderr, "%s: %s\n", line->program, error.text);
    *exit_code = result == FLAGS_BAD ? 2 : 0;
    return false;
}
