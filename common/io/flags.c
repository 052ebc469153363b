#include "drover/flags.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "drover/encoding.h"

#define MAX_FLAGS 64
#define HELP_COLUMN 34

/* The tables of a command line in the forms that getopt_long takes. */
struct parser {
    const struct flag *flags[MAX_FLAGS];
    const char *names[MAX_FLAGS + 1];
    struct option options[MAX_FLAGS + 1];
    char letters[3 * MAX_FLAGS + 3];
    bool given[MAX_FLAGS];
    size_t count;
};

static const struct flag version_flag = { "version", .help = "print the version" },
                         help_flag = { "help", 'h', .help = "print this text" };

/* A switch takes a value only if that is attached. Of two flags with one name, the first counts. */
static void add_flag(struct parser *p, const struct flag *flag)
{
    if (is_listed(p->names, flag->name))
        return;
    assert(p->count < MAX_FLAGS);
    int takes = flag->value_name ? required_argument : optional_argument;
    int code = flag->letter ? flag->letter : UCHAR_MAX + 1 + (int)p->count;
    if (flag->letter)
        snprintf(strchr(p->letters, '\0'), 4, flag->value_name ? "%c:" : "%c::", flag->letter);
    p->options[p->count] = (struct option){ flag->name, takes, NULL, code };
    p->names[p->count] = flag->name;
    p->flags[p->count++] = flag;
}

static struct parser parser_for(const struct command_line *line)
{
    struct parser parser = { .letters = "-:" }; /* arguments stay in place; nothing is printed */
    for (size_t table = 0; table < ARRAY_LEN(line->tables); table++)
        for (const struct flag *flag = line->tables[table]; flag && flag->name; flag++)
            add_flag(&parser, flag);
    add_flag(&parser, &version_flag);
    add_flag(&parser, &help_flag);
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

/* The index of the flag that getopt_long has made of `word`, or -1. */
static int identify(const struct parser *p, int code, const char *word, struct error *error)
{
    auto_free char *written = xstrndup(word, strcspn(word, "=")); /* the value may be a secret */
    const char *bare = written + strspn(written, "-");
    /* It would take --name for --namespace, and -namespace for "-n amespace". */
    bool is_slip = starts_with(word, "--") != is_listed(p->names, bare);
    for (size_t i = 0; i < p->count && !is_slip; i++)
        if (p->options[i].val == code)
            return (int)i;
    const char *nearest = nearest_word(bare, p->names, p->count);
    if (nearest)
        error_set(error, "unknown flag %s; did you mean --%s?", written, nearest);
    else
        error_set(error, "unknown flag %s; see --help", written);
    return -1;
}

static bool take_value(const struct flag *flag, const char *word, bool is_apart,
                       struct error *error)
{
    const char *value = optarg ? optarg : flag->boolean ? "true" : NULL;
    if (!value || (is_apart && starts_with(value, "--")))
        return error_set(error, "--%s needs a value", flag->name);
    value += value == word + 2 && *value == '='; /* -o=json, as kubectl has it */
    return store(flag, value, error) || error_wrap(error, "--%s", flag->name);
}

static bool take_argument(const struct command_line *line, const char *word, struct error *error)
{
    if (!line->arguments)
        return error_set(error, "unexpected argument \"%s\"; see --help", word);
    list_add(line->arguments, word);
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
    for (size_t i = 0; p->flags[i] != &version_flag && p->flags[i] != &help_flag; i++) {
        auto_free char *name = variable_of(p->flags[i]);
        const char *value = getenv(name);
        if (!p->given[i] && !is_empty(value) && !store(p->flags[i], value, error))
            return error_wrap(error, "%s", name);
    }
    return true;
}

enum flags_result flags_parse(const struct command_line *line, int argc, char **argv,
                              struct error *error)
{
    struct parser p = parser_for(line);
    optind = 0; /* starts afresh */
    for (int at = 1, code; (code = getopt_long(argc, argv, p.letters, p.options, NULL)) != -1;
         at = optind) {
        if (code == 1 && !take_argument(line, optarg, error))
            return FLAGS_BAD;
        if (code == 1)
            continue;
        int index = identify(&p, code == ':' ? optopt : code, argv[at], error);
        if (index < 0)
            return FLAGS_BAD;
        if (p.flags[index] == &help_flag || p.flags[index] == &version_flag)
            return p.flags[index] == &help_flag ? FLAGS_HELP : FLAGS_VERSION;
        if (!take_value(p.flags[index], argv[at], optind > at + 1, error))
            return FLAGS_BAD;
        p.given[index] = true;
    }
    while (optind < argc) /* after "--" */
        if (!take_argument(line, argv[optind++], error))
            return FLAGS_BAD;
    return !line->environment || take_environment(&p, error) ? FLAGS_OK : FLAGS_BAD;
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
    if (flag->string && !is_empty(*flag->string))
        buffer_printf(text, " (default: %s)", *flag->string);
    else if (flag->integer && *flag->integer)
        buffer_printf(text, " (default: %d)", *flag->integer);
    else if (flag->boolean && *flag->boolean)
        buffer_add_text(text, " (default: true)");
    else if (flag->duration && *flag->duration)
        buffer_printf(text, " (default: %.10gs)", (double)*flag->duration / SECONDS);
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
    if (line->environment) {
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
