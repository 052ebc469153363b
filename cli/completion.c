/* Shell completion. The scripts only pass the words on, so they never fall behind the program. */
#include <stdio.h>

#include "cli/api.h"

static const struct {
    const char *shell, *script;
} scripts[] = {
    { "bash", "_drover() {\n"
              "    local words\n"
              "    read -ra words <<<\"${COMP_LINE:0:COMP_POINT}\"\n"
              "    [[ ${COMP_LINE:COMP_POINT-1:1} != ' ' ]] || words+=('')\n"
              "    mapfile -t COMPREPLY < <(\"$1\" __complete \"${words[@]:1}\" 2>/dev/null)\n"
              "}\n"
              "complete -o default -F _drover drover\n" },
    { "zsh",
      "#compdef drover\n"
      "_drover() {\n"
      "    local -a found\n"
      "    found=(${(f)\"$($words[1] __complete \"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
      "    if (($#found)); then compadd -a found; else _files; fi\n"
      "}\n"
      "if [[ $funcstack[1] == _drover ]]; then _drover; else compdef _drover drover; fi\n" },
    { "fish", "complete -c drover -f -a '(drover __complete (commandline -opc)[2..] "
              "(commandline -ct | string collect --allow-empty) 2>/dev/null)'\n"
              "complete -c drover -s f -l filename -l kubeconfig -r -F\n" },
};

static int run_completion(struct invocation *call)
{
    if (!command_parse(call, NULL, ANY_NUMBER, NULL))
        return call->exit_code;
    for (size_t i = 0; call->words.count == 1 && i < ARRAY_LEN(scripts); i++)
        if (equal(call->words.items[0], scripts[i].shell))
            return fputs(scripts[i].script, stdout) < 0;
    return command_fail("completion needs a shell: bash, zsh or fish");
}

const struct command completion_command = {
    .name = "completion",
    .summary = "Print the script that completes commands, flags and names in a shell.",
    .usage = "bash|zsh|fish",
    .examples = "  source <(drover completion bash)\n"
                "  drover completion fish > ~/.config/fish/completions/drover.fish\n",
    .run = run_completion,
};

struct completion {
    struct invocation call; /* first, so that the callback finds the rest */
    const char *typed;      /* of the last word */
};

static void offer(const char *typed, const char *word)
{
    if (starts_with(word, typed))
        puts(word);
}

static void offer_names(struct completion *c, const struct api_kind *resource,
                        const char *namespace)
{
    json_auto_t *objects = api_list(&c->call, &(struct target){ resource, namespace });
    each_element(object, objects)
        offer(c->typed, string_at(object, "metadata", "name"));
}

static void offer_members(struct completion *c, const char *name)
{
    const struct target target = { &CLUSTERS, command_namespace(&c->call), name };
    json_auto_t *cluster = api_get(&c->call, &target);
    each_element(member, json_at(cluster, "status", "members"))
        offer(c->typed, string_at(member, "name"));
}

static void offer_values(struct completion *c, const struct flag *flag, const char *cluster)
{
    auto_free char *choices = xstrdup(flag->choices);
    for (char *rest = choices; rest;)
        offer(c->typed, strsep(&rest, "|"));
    if (equal(flag->name, "namespace"))
        offer_names(c, &NAMESPACES, NULL);
    if (equal(flag->name, "member") && cluster)
        offer_members(c, cluster);
}

static bool is_spelt(const struct flag *flag, const char *word)
{
    if (starts_with(word, "--"))
        return equal(word + 2, flag->name);
    return flag->letter && equal(word, (char[]){ '-', flag->letter, '\0' });
}

#define each_flag(flag, line)                                                                      \
    for (const struct flag *const *table = (line)->tables; *table; table++)                        \
        for (const struct flag *(flag) = *table; (flag)->name; (flag)++)

static void inspect(struct invocation *call, const struct command_line *line)
{
    struct completion *c = (struct completion *)call;
    const struct flag *unfinished = NULL;
    each_flag(flag, line)
        if (flag->value_name && is_spelt(flag, call->argv[call->argc - 1]))
            unfinished = flag;
    /* What does parse, such as -n, narrows the names. */
    flags_parse(line, call->argc - (unfinished != NULL), call->argv, &call->error);
    const char *first = call->words.count ? call->words.items[0] : NULL;

    if (unfinished) {
        offer_values(c, unfinished, first);
    } else if (*c->typed == '-') {
        each_flag(flag, line)
            offer(c->typed, textf("--%s", flag->name));
        offer(c->typed, "--help");
    } else if (call->command == &completion_command) {
        for (size_t i = 0; !first && i < ARRAY_LEN(scripts); i++)
            offer(c->typed, scripts[i].shell);
    } else if (first && contains(call->command->usage, "MEMBER")) {
        offer_members(c, first);
    } else if (call->command->argument) {
        const struct api_kind *kind = call->command->argument;
        offer_names(c, kind, kind == &ROLLOUTS ? NULL : command_namespace(call));
    }
}

/* The first words of commands, or with `group` the second. */
static void offer_commands(const char *group, const char *typed)
{
    json_auto_t *offered = json_object();
    for (size_t i = 0; commands[i]; i++) {
        auto_free char *name = xstrdup(commands[i]->name);
        char *second = name;
        const char *first = strsep(&second, " ");
        const char *word = !group ? first : equal(group, first) ? second : NULL;
        if (word && !commands[i]->hidden && !json_at(offered, word)) {
            offer(typed, word);
            json_put(offered, json_true(), word);
        }
    }
}

/* Its arguments are the words after "drover", the last of them unfinished. */
static int run_complete(struct invocation *call)
{
    int argc = MAX(call->argc - 1, 1);
    const char *typed = call->argc > 1 ? call->argv[argc] : "";
    const struct command *command = command_take(&argc, call->argv);
    if (command && !command->hidden) {
        struct completion c = { { command, argc, call->argv, .inspect = inspect }, typed };
        command_run(&c.call);
        return EXIT_SUCCESS;
    }
    int first = command_word(argc, call->argv, 1);
    offer_commands(first < argc ? call->argv[first] : NULL, typed);
    return EXIT_SUCCESS;
}

const struct command complete_command = { .name = "__complete",
                                          .hidden = true,
                                          .run = run_complete };
