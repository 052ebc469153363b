/* Keeps credentials fresh, by reading their files again or by running the exec plugin. */
#include "common/kube/config.h"

#include <ctype.h>
#include <unistd.h>
#include <utlist.h>

#include "common/io/process.h"
#include "drover/encoding.h"
#include "drover/log.h"
#include "drover/loop.h"

#define FILE_LIMIT ((size_t)1 << 20)
#define PLUGIN_TIMEOUT MINUTES
#define PLUGIN_REST SECONDS /* between runs, so that a failing one is not run in a storm */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct plugin {
    struct process *process;
    struct timer *timer; /* starts the next run */
    millis ended_at;
    millis expires_unix;
    uint64_t round;
    struct credential_waiter *waiters;
    bool resuming, closed;
};

static const char **borrow_strings(const json_t *array)
{
    const char **strings = xcalloc(json_array_size(array) + 1, sizeof(*strings));
    each_element(string, array)
        strings[string_index] = json_string_value(string);
    return strings;
}

static void note_change(struct kube_config *config)
{
    const struct access *access = &config->access;
    json_decref(config->header_texts);
    json_t *texts = config->header_texts = json_array();
    if (access->server_name)
        json_array_append_new(texts, json_make("'Host: %s'", config->url.authority));
    /* As with kubectl, no secret goes out in the clear. */
    if (access->token.text && config->url.tls)
        json_array_append_new(texts, json_make("'Authorization: Bearer %s'", access->token.text));
    json_array_extend(texts, access->impersonation);
    free(config->headers);
    config->headers = borrow_strings(texts);
    config->generation++;
}

/* Tells whether it differs. */
static bool replace(struct material *material, const char *text)
{
    auto_free char *old = material->text;
    material->text = xstrdup(text);
    return !equal(old, text);
}

static bool reread(struct material *material, bool is_token, bool *changed, struct error *error)
{
    auto_buffer content = { 0 };
    if (!material->path)
        return true;
    if (!read_file(material->path, FILE_LIMIT, &content, error))
        return false;
    while (is_token && content.length && isspace((unsigned char)content.data[content.length - 1]))
        content.data[--content.length] = '\0';
    const char *text = buffer_text(&content);
    text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    if (is_token ? !*text || !is_header_safe(text) : !contains(text, "-----BEGIN "))
        return error_set(error, "%s: holds no %s", material->path,
                         is_token ? "one-line token" : "PEM text");
    *changed |= replace(material, text);
    return true;
}

/* What cannot be read keeps its last value. */
static bool reread_all(struct kube_config *config, struct error *error)
{
    struct access *access = &config->access;
    bool changed = !config->generation;
    bool read = reread(&access->ca, false, &changed, error);
    read &= reread(&access->cert, false, &changed, error);
    read &= reread(&access->key, false, &changed, error);
    read &= reread(&access->token, true, &changed, error);
    config->read_at = clock_now();
    if (changed)
        note_change(config);
    return read;
}

static void refresh_files(struct kube_config *config)
{
    struct error error;
    bool failed = !reread_all(config, &error);
    if (failed && !config->reread_failing)
        log_warn("keeping the last credentials", "cause", error.text);
    config->reread_failing = failed;
}

static char *exec_info(const struct kube_config *config, bool interactive)
{
    const struct access *access = &config->access;
    json_auto_t *info = json_make("{apiVersion: %s, kind: ExecCredential, spec: {interactive: %p}}",
                                  string_at(access->exec, "apiVersion"), json_boolean(interactive));
    if (true_at(access->exec, "provideClusterInfo")) {
        auto_free char *ca = access->ca.text ? base64_encode(span_of(access->ca.text)) : NULL;
        json_put(info,
                 json_make("{server: %s, tls-server-name: %s, insecure-skip-tls-verify: %p,"
                           " certificate-authority-data: %s, proxy-url: %s, config: %p}",
                           access->server, access->server_name, json_boolean(access->insecure), ca,
                           access->proxy, json_share(json_at(access->exec, "clusterConfig"))),
                 "spec", "cluster");
    }
    return json_text(info);
}

/* Those who begin to wait during this have the next run. */
static void resume_waiters(struct plugin *plugin, const char *failure)
{
    uint64_t round = plugin->round++;
    plugin->resuming = true;
    while (plugin->waiters && plugin->waiters->round <= round) {
        struct credential_waiter *waiter = plugin->waiters;
        DL_DELETE(plugin->waiters, waiter);
        waiter->waiting = false;
        waiter->resume(waiter->data, failure);
    }
    plugin->resuming = false;
    if (plugin->closed)
        free(plugin);
}

static bool take_output(struct kube_config *config, const struct process_result *result,
                        struct error *error)
{
    struct access *access = &config->access;
    const char *hint = result->not_found ? string_at(access->exec, "installHint") : NULL;
    const char *detail = hint ? hint : result->err.data;
    int length = (int)strlen(detail);
    while (length && isspace((unsigned char)detail[length - 1]))
        length--;
    if (result->error)
        return error_set(error, "%s%s%.*s", result->error, length ? ": " : "", length, detail);

    json_auto_t *printed = json_parse(result->out, error);
    if (!printed)
        return error_wrap(error, "its output is not JSON");
    struct credential fresh;
    if (!credential_read(printed, string_at(access->exec, "apiVersion"), &fresh, error))
        return false;
    config->plugin->expires_unix = fresh.expires_unix;
    bool changed = replace(&access->token, fresh.token);
    changed |= replace(&access->cert, fresh.cert);
    changed |= replace(&access->key, fresh.key);
    if (changed)
        note_change(config);
    return true;
}

static void on_plugin_exit(void *data, const struct process_result *result)
{
    struct kube_config *config = data;
    config->plugin->process = NULL;
    config->plugin->ended_at = clock_now();
    struct error error;
    bool taken =
        take_output(config, result, &error) ||
        error_wrap(&error, "credential plugin %s", string_at(config->access.exec, "command"));
    resume_waiters(config->plugin, taken ? NULL : error.text);
}

static void run_plugin(void *data)
{
    struct kube_config *config = data;
    const json_t *exec = config->access.exec;
    const char *mode = string_at(exec, "interactiveMode");
    bool interactive = !equal(mode, "Never") && isatty(STDIN_FILENO);
    if (!interactive && equal(mode, "Always")) {
        on_plugin_exit(config, &(struct process_result){ "needs a terminal", .err = span_of("") });
        return;
    }
    auto_free char *info = exec_info(config, interactive);
    json_auto_t *words = json_make("[%s]", string_at(exec, "command"));
    json_array_extend(words, json_at(exec, "args"));
    json_auto_t *variables = json_make("[KUBERNETES_EXEC_INFO=%s]", info);
    each_element(variable, json_at(exec, "env"))
        json_array_append_new(variables, json_make("%s=%s", string_at(variable, "name"),
                                                   string_at(variable, "value")));

    auto_free const char **argv = borrow_strings(words);
    auto_free const char **environment = borrow_strings(variables);
    struct process_request request = { argv, environment, interactive, PLUGIN_TIMEOUT };
    config->plugin->process = process_run(&request, on_plugin_exit, config);
}

bool credentials_open(struct kube_config *config, struct error *error)
{
    if (config->access.exec) {
        config->plugin = xcalloc(1, sizeof(*config->plugin));
        config->plugin->timer = timer_new(run_plugin, config);
    }
    return reread_all(config, error) || error_wrap(error, "credentials");
}

void credentials_close(struct kube_config *config)
{
    free(config->headers);
    json_decref(config->header_texts);
    struct plugin *plugin = config->plugin;
    if (!plugin)
        return;
    assert(!plugin->waiters);
    process_cancel(plugin->process);
    timer_free(plugin->timer);
    plugin->closed = true;
    if (!plugin->resuming)
        free(plugin);
}

bool credentials_ready(struct kube_config *config, struct credential_waiter *waiter)
{
    if (clock_now() - config->read_at >= config->patience.reread)
        refresh_files(config);
    struct plugin *plugin = config->plugin;
    if (!plugin || clock_unix() < plugin->expires_unix)
        return true;
    waiter->waiting = true;
    waiter->round = plugin->round;
    DL_APPEND(plugin->waiters, waiter);
    if (!plugin->process)
        timer_start_at(plugin->timer, plugin->ended_at + PLUGIN_REST);
    return false;
}

void credentials_withdraw(struct kube_config *config, struct credential_waiter *waiter)
{
    if (waiter->waiting)
        DL_DELETE(config->plugin->waiters, waiter);
    waiter->waiting = false;
}

void credentials_refused(struct kube_config *config, uint64_t generation)
{
    if (generation != config->generation)
        return;
    if (config->plugin)
        config->plugin->expires_unix = 0;
    else
        refresh_files(config);
}
