#include "cli/command.h"

#include <errno.h>
#include <stdio.h>

#include "drover/log.h"
#include "drover/loop.h"

int command_fail(const char *pattern, ...)
{
    auto_free char *text = format_arguments(pattern);
    make_printable(text);
    fprintf(stderr, "drover: %s\n", text);
    return EXIT_FAILURE;
}

bool command_parse(struct invocation *call, const struct flag *flags, struct flag_list *arguments)
{
    const struct command *command = call->command;
    const struct flag kubectl_flags[] = {
        { "kubeconfig", 0, "FILE", "the kubeconfig to use", .string = &call->kubeconfig },
        { "context", 0, "NAME", "the kubeconfig's context to use", .string = &call->context },
        { "namespace", 'n', "NAME", "the namespace to work in", .string = &call->namespace },
        { 0 },
    };
    auto_free char *program = format("drover %s", command->name);
    const struct command_line line = {
        .program = program,
        .usage = command->usage,
        .summary = command->summary,
        .tables = { flags ? flags : kubectl_flags, flags ? kubectl_flags : NULL },
        .arguments = arguments,
    };
    if (call->inspect) {
        call->inspect(call, &line);
        return false;
    }
    auto_free char *help = flags_help(&line);
    struct error error;
    enum flags_result result = flags_parse(&line, call->argc, call->argv, &error);
    if (result == FLAGS_HELP)
        printf("%s\nExamples:\n%s", help, command->examples);
    else if (result == FLAGS_VERSION)
        puts("drover " DROVER_VERSION);
    else if (result == FLAGS_BAD)
        call->exit_code = command_fail("%s (see %s --help)", error.text, program);
    return result == FLAGS_OK;
}

bool command_open(struct invocation *call, struct error *error)
{
    if (call->client)
        return true;
    const struct kube_config_options options = {
        .kubeconfig = call->kubeconfig,
        .context = call->context,
        .program = "drover",
        .identity = call->command->name,
    };
    call->config = kube_config_load(&options, error);
    if (call->config)
        call->client = kube_client_new(call->config);
    return call->client != NULL;
}

struct kube_client *command_connect(struct invocation *call)
{
    struct error error;
    if (!command_open(call, &error))
        command_fail("%s", error.text);
    return call->client;
}

const char *command_namespace(struct invocation *call)
{
    if (!is_empty(call->namespace))
        return call->namespace;
    struct error error; /* the request that follows meets it again, and reports it */
    const char *of_context =
        command_open(call, &error) ? kube_config_namespace(call->config) : NULL;
    return of_context ? of_context : "default";
}

int command_run(struct invocation *call)
{
    log_configure("error", false); /* a command words its own failures */
    int exit_code = call->command->run(call);
    if (call->client) {
        kube_client_free(call->client);
        kube_config_free(call->config);
        loop_close();
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return command_fail("cannot write the output: %s", strerror(errno));
    return exit_code;
}
