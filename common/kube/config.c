/* Finds the API server: through kubeconfig files, or from inside a pod. */
#include "common/kube/config.h"

#include <errno.h>
#include <unistd.h>

#include "drover/log.h"

#define KUBECONFIG_LIMIT ((size_t)16 << 20)

static const char *variable(const char *name)
{
    return is_empty(getenv(name)) ? NULL : getenv(name);
}

static const char *either_variable(const char *first, const char *second)
{
    return variable(first) ? variable(first) : variable(second);
}

static char *account_file(const char *name)
{
    const char *folder = variable("DROVER_SERVICE_ACCOUNT_DIR");
    return format("%s/%s", folder ? folder : "/var/run/secrets/kubernetes.io/serviceaccount", name);
}

bool kube_in_pod(void)
{
    return variable("KUBERNETES_SERVICE_HOST") && variable("KUBERNETES_SERVICE_PORT");
}

char *kube_pod_namespace(void)
{
    auto_free char *path = account_file("namespace");
    auto_buffer text = { 0 };
    struct error ignored;
    if (!kube_in_pod() || !read_file(path, 256, &text, &ignored))
        return NULL;
    size_t length = strcspn(buffer_text(&text), " \r\n");
    return length ? xstrndup(text.data, length) : NULL;
}

static void use_pod_account(struct access *access)
{
    const char *host = variable("KUBERNETES_SERVICE_HOST");
    access->server = format(contains(host, ":") ? "https://[%s]:%s" : "https://%s:%s", host,
                            variable("KUBERNETES_SERVICE_PORT"));
    access->ca.path = account_file("ca.crt");
    access->token.path = account_file("token");
    access->namespace = kube_pod_namespace();
}

static bool add_file(json_t *merged, const char *path, struct error *error)
{
    auto_buffer text = { 0 };
    return read_file(path, KUBECONFIG_LIMIT, &text, error) &&
           kubeconfig_add(merged, buffer_span(&text), path, error);
}

static bool add_path_list(json_t *merged, const char *list, struct error *error)
{
    auto_free char *paths = xstrdup(list);
    char *rest = paths;
    bool found = false;
    for (const char *path; (path = strsep(&rest, ":"));) {
        if (access(path, F_OK) != 0 && errno == ENOENT)
            continue;
        if (!add_file(merged, path, error))
            return false;
        found = true;
    }
    return found || error_set(error, "no file at %s; set KUBECONFIG or pass --kubeconfig", list);
}

static bool find_access(const struct kube_config_options *options, struct access *access,
                        struct error *error)
{
    bool named = !is_empty(options->kubeconfig);
    const char *list = variable("KUBECONFIG"), *home = variable("HOME");
    if (!named && !list && is_empty(options->context) && kube_in_pod()) {
        use_pod_account(access);
        return true;
    }
    auto_free char *default_path = format("%s/.kube/config", home ? home : "~");
    json_auto_t *merged = json_object();
    bool read = named ? add_file(merged, options->kubeconfig, error)
                      : add_path_list(merged, list ? list : default_path, error);
    return (read && kubeconfig_resolve(merged, options->context, access, error)) ||
           error_wrap(error, "kubeconfig");
}

static void choose_proxy(struct kube_config *config)
{
    struct access *access = &config->access;
    if (!access->proxy && !bypasses_proxy(&config->url, either_variable("NO_PROXY", "no_proxy")))
        access->proxy = xstrdup(config->url.tls ? either_variable("HTTPS_PROXY", "https_proxy")
                                                : either_variable("HTTP_PROXY", "http_proxy"));
    if (starts_with(access->proxy, "socks5://")) { /* as for kubectl, the proxy resolves names */
        auto_free char *given = access->proxy;
        access->proxy = format("socks5h%s", given + strlen("socks5"));
    }
}

static bool choose_route(struct kube_config *config, struct error *error)
{
    struct server_url *url = &config->url;
    if (!server_url_parse(config->access.server, url, error))
        return error_wrap(error, "the API server's address");
    const char *host = config->access.server_name ? config->access.server_name : url->host;
    config->base_url = format(contains(host, ":") ? "%s://[%s]:%d%s" : "%s://%s:%d%s",
                              url->tls ? "https" : "http", host, url->port, url->prefix);
    struct server_url check;
    if (!server_url_parse(config->base_url, &check, error))
        return error_set(error, "kubeconfig: tls-server-name: must be a host name");
    choose_proxy(config);
    return true;
}

struct kube_config *kube_config_load(const struct kube_config_options *options, struct error *error)
{
    struct kube_config *config = xmalloc(sizeof(*config));
    *config = (struct kube_config){
        .user_agent = format("%s/%s (%s)", options->program ? options->program : "drover",
                             DROVER_VERSION, options->identity ? options->identity : "command"),
        .patience = { .request_quiet = 2 * SECONDS,
                      .watch_quiet = 15 * SECONDS,
                      .ping = 10 * SECONDS,
                      .watch_silence = 3 * MINUTES,
                      .reread = MINUTES },
    };
    make_printable(config->user_agent);
    if (find_access(options, &config->access, error) && choose_route(config, error) &&
        credentials_open(config, error))
        return config;
    kube_config_free(config);
    return NULL;
}

void kube_config_free(struct kube_config *config)
{
    if (!config)
        return;
    credentials_close(config);
    access_free(&config->access);
    free(config->base_url);
    free(config->user_agent);
    free(config);
}

const char *kube_config_server(const struct kube_config *config)
{
    return config->access.server;
}

const char *kube_config_namespace(const struct kube_config *config)
{
    return config->access.namespace;
}

void config_address(const struct kube_config *config, struct http_request *request)
{
    const struct access *access = &config->access;
    request->connect_to = access->server_name ? config->url.host : NULL;
    request->proxy = access->proxy;
    request->headers = config->headers;
    request->tls =
        (struct http_tls){ access->ca.text, access->cert.text, access->key.text, access->insecure };
}

void server_answered(struct kube_config *config, millis at)
{
    if (!config->reachable && config->outages)
        log_info("the API server is back");
    config->answered_at = MAX(config->answered_at, at);
    config->reachable = true;
}

void server_lost(struct kube_config *config, const char *cause)
{
    if (!config->reachable)
        return;
    config->reachable = false;
    config->outages++;
    log_warn("lost the API server", "cause", cause);
}
