#include <stdio.h>

#include "cli/command.h"
#include "drover/encoding.h"

static void print_overview(FILE *out)
{
    fputs("Drover runs database clusters on Kubernetes.\n\n"
          "Usage: drover COMMAND [flags]    (or kubectl drover COMMAND)\n\nCommands:\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        if (!commands[i]->hidden)
            fprintf(out, "  %-16s %s\n", commands[i]->name, commands[i]->summary);
    fputs(
        "\nEvery command takes kubectl's --kubeconfig, --context and -n, and --help and --version.\n"
        "\nExamples:\n"
        "  drover status -A\n"
        "  drover status orders --watch\n"
        "  drover render -f orders.yaml\n",
        out);
}

static int run_without_command(int argc, char **argv)
{
    for (int at = 1; at < argc; at++) {
        if (equal(argv[at], "--version")) {
            puts("drover " DROVER_VERSION);
            return EXIT_SUCCESS;
        }
        if (equal(argv[at], "--help") || equal(argv[at], "-h")) {
            print_overview(stdout);
            return EXIT_SUCCESS;
        }
    }
    if (argc > 1)
        return command_fail("no command given (see drover --help)");
    print_overview(stderr);
    return EXIT_FAILURE;
}

static int refuse_command(const char *name)
{
    const char *const *names = NULL;
    auto_buffer members = { 0 };
    for (size_t i = 0; commands[i]; i++) {
        if (starts_with(commands[i]->name, textf("%s ", name)))
            buffer_printf(&members, "%s%s", members.length ? ", " : "", commands[i]->name);
        names = texts_with(names, commands[i]->name);
    }
    if (members.length)
        return command_fail("%s needs a second word: %s", name, members.data);
    const char *nearest = nearest_word(name, names, texts_count(names));
    if (nearest)
        return command_fail("unknown command \"%s\"; did you mean %s?", name, nearest);
    return command_fail("unknown command \"%s\" (see drover --help)", name);
}

int main(int argc, char **argv)
{
    if (argc > 1 && (equal(argv[1], "help") || equal(argv[1], "version")))
        argv[1] = equal(argv[1], "help") ? "--help" : "--version";
    const struct command *command = command_take(&argc, argv);
    if (command)
        return command_run(&(struct invocation){ command, argc, argv });
    int at = command_word(argc, argv, 1);
    return at < argc ? refuse_command(argv[at]) : run_without_command(argc, argv);
}
