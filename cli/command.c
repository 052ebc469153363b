#include "cli/command.h"

#include <errno.h>
#include <stdio.h>

#include "drover/log.h"
#include "drover/loop.h"

void command_say(const char *pattern, ...)
{
    auto_free char *text = format_arguments(pattern);
    make_printable(text);
    fprintf(stderr, "%s\n", text);
}

int command_fail(const char *pattern, ...)
{
    command_say("drover: %s", TEXT_OF_ARGUMENTS(pattern));
    return EXIT_FAILURE;
}

int command_give_up(const struct invocation *call)
{
    return command_fail("%s", call->error.text);
}

bool command_parse(struct invocation *call, const struct flag *flags, int words, const char *needs)
{
    const struct command *command = call->command;
    const struct flag kubectl_flags[] = {
        { "kubeconfig", 0, "FILE", "the kubeconfig to use", .string = &call->kubeconfig },
        { "context", 0, "NAME", "the kubeconfig's context to use", .string = &call->context },
        { "namespace", 'n', "NAME", "the namespace to work in", .string = &call->namespace },
        { 0 },
    };
    const struct command_line line = {
        .program = textf("drover %s", command->name),
        .usage = command->usage,
        .summary = command->summary,
        .tables = { flags ? flags : kubectl_flags, flags ? kubectl_flags : NULL },
        .arguments = words ? &call->words : NULL,
    };
    if (call->inspect) {
        call->inspect(call, &line);
        return false;
    }
    auto_free char *help = flags_help(&line);
    enum flags_result result = flags_parse(&line, call->argc, call->argv, &call->error);
    if (result == FLAGS_OK && words != ANY_NUMBER && call->words.count != (size_t)words) {
        error_set(&call->error, "%s needs %s", command->name, needs);
        result = FLAGS_BAD;
    }
    if (result == FLAGS_HELP)
        printf("%s\nExamples:\n%s", help, command->examples);
    else if (result == FLAGS_VERSION)
        puts("drover " DROVER_VERSION);
    else if (result == FLAGS_BAD)
        call->exit_code = command_fail("%s (see %s --help)", call->error.text, line.program);
    return result == FLAGS_OK;
}

bool command_open(struct invocation *call)
{
    if (call->client)
        return true;
    const struct kube_config_options options = {
        .kubeconfig = call->kubeconfig,
        .context = call->context,
        .program = "drover",
        .identity = call->command->name,
    };
    call->config = kube_config_load(&options, &call->error);
    if (call->config)
        call->client = kube_client_new(call->config);
    return call->client != NULL;
}

const char *command_namespace(struct invocation *call)
{
    if (!is_empty(call->namespace))
        return call->namespace;
    /* The request that follows meets a failure again, and reports it. */
    return text_or(command_open(call) ? kube_config_namespace(call->config) : NULL, "default");
}

int command_run(struct invocation *call)
{
    log_configure("error", false); /* a command words its own failures */
    call->screen = screen_for_stdout();
    int exit_code = call->command->run(call);
    screen_free(&call->screen);
    flag_list_free(&call->words);
    scratch_free();
    if (call->client) {
        kube_client_free(call->client);
        kube_config_free(call->config);
        loop_close();
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return command_fail("cannot write the output: %s", strerror(errno));
    return exit_code;
}
