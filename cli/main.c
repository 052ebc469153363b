#include <stdio.h>

#include "cli/command.h"
#include "drover/encoding.h"

static const struct command *const commands[] = {
    &fleet_command,
    &render_command,
    &crds_command,
    &reference_command,
};

static void print_overview(FILE *out)
{
    fputs("Drover runs database clusters on Kubernetes.\n\n"
          "Usage: drover COMMAND [flags]    (or kubectl drover COMMAND)\n\nCommands:\n",
          out);
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        if (!commands[i]->hidden)
            fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs(
        "\nEvery command takes kubectl's --kubeconfig, --context and -n, and --help and --version.\n"
        "\nExamples:\n"
        "  drover crds | kubectl apply --server-side -f -\n"
        "  drover render -f orders.yaml\n",
        out);
}

/* As with kubectl, its flags may come before the command's name. Returns argc if there is none. */
static int find_name(int argc, char **argv)
{
    static const char *const with_value[] = { "--kubeconfig", "--context", "--namespace", "-n",
                                              NULL };
    int at = 1;
    while (at < argc && argv[at][0] == '-')
        at += is_listed(with_value, argv[at]) ? 2 : 1;
    return MIN(at, argc);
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
    const char *names[ARRAY_LEN(commands)];
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        names[i] = commands[i]->name;
    const char *nearest = nearest_word(name, names, ARRAY_LEN(names));
    if (nearest)
        return command_fail("unknown command \"%s\"; did you mean %s?", name, nearest);
    return command_fail("unknown command \"%s\" (see drover --help)", name);
}

int main(int argc, char **argv)
{
    if (argc > 1 && (equal(argv[1], "help") || equal(argv[1], "version")))
        argv[1] = equal(argv[1], "help") ? "--help" : "--version";
    int at = find_name(argc, argv);
    if (at == argc)
        return run_without_command(argc, argv);

    const char *name = argv[at];
    memmove(argv + at, argv + at + 1, (argc - at) * sizeof(*argv));
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        if (equal(commands[i]->name, name))
            return command_run(&(struct invocation){ commands[i], argc - 1, argv });
    return refuse_command(name);
}
