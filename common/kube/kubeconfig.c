#include "common/kube/kubeconfig.h"

#include "drover/encoding.h"
#include "drover/yaml.h"

static void material_free(struct material *material)
{
    free(material->text);
    free(material->path);
}

void access_free(struct access *access)
{
    free(access->server);
    free(access->server_name);
    free(access->proxy);
    free(access->namespace);
    material_free(&access->ca);
    material_free(&access->cert);
    material_free(&access->key);
    material_free(&access->token);
    json_decref(access->exec);
    json_decref(access->impersonation);
    *access = (struct access){ 0 };
}

bool is_header_safe(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == 0x7f)
            return false;
    return true;
}

/* In a kubeconfig, an empty string is the same as none. */
static const char *text_at(const json_t *object, const char *key)
{
    const char *text = string_at(object, key);
    return is_empty(text) ? NULL : text;
}

static bool is_set(const json_t *value)
{
    return value && !json_is_null(value);
}

static bool add_section(json_t *merged, const json_t *file, const char *kind, const char *path,
                        struct error *error)
{
    auto_free char *section = format("%ss", kind);
    const json_t *entries = json_at(file, section);
    if (is_set(entries) && !json_is_array(entries))
        return error_set(error, "%s: %s: must be a list", path, section);
    each_element(entry, entries) {
        const char *name = string_at(entry, "name");
        json_t *body = json_at(entry, kind);
        if (!name)
            return error_set(error, "%s: %s[%zu].name: must be text", path, section, entry_index);
        if (is_set(body) && !json_is_object(body))
            return error_set(error, "%s: %s[%zu].%s: must be a map", path, section, entry_index,
                             kind);
        if (!json_at(merged, kind, name))
            json_put(merged, json_make("{file: %s, body: %p}", path, json_share(body)), kind, name);
    }
    return true;
}

bool kubeconfig_add(json_t *merged, struct span text, const char *path, struct error *error)
{
    json_auto_t *file = yaml_parse(text, path, error);
    if (!file)
        return false;
    const char *kind = text_at(file, "kind"), *current = text_at(file, "current-context");
    if ((is_set(file) && !json_is_object(file)) || (kind && !equal(kind, "Config")))
        return error_set(error, "%s: not a kubeconfig, which is a map of kind Config", path);
    if (current && !json_at(merged, "current"))
        json_put(merged, json_string(current), "current");
    return add_section(merged, file, "cluster", path, error) &&
           add_section(merged, file, "user", path, error) &&
           add_section(merged, file, "context", path, error);
}

/* A named cluster, user or context. */
struct entry {
    const char *kind, *name, *file;
    const json_t *body;
};

static bool find_entry(const json_t *merged, const char *kind, const char *name,
                       struct entry *entry, struct error *error)
{
    const json_t *found = json_at(merged, kind, name);
    *entry = (struct entry){ kind, name, string_at(found, "file"), json_at(found, "body") };
    if (found)
        return true;
    auto_free const char **names = json_sorted_keys(json_at(merged, kind), strcmp);
    const char *nearest = nearest_word(name, names, json_object_size(json_at(merged, kind)));
    if (nearest)
        return error_set(error, "there is no %s \"%s\"; did you mean \"%s\"?", kind, name, nearest);
    return error_set(error, "there is no %s \"%s\"", kind, name);
}

static bool blame(const struct entry *entry, struct error *error)
{
    return error_wrap(error, "%s: %s \"%s\"", entry->file, entry->kind, entry->name);
}

static bool check_texts(const json_t *body, const char *const *keys, struct error *error)
{
    for (; *keys; keys++)
        if (is_set(json_at(body, *keys)) && !string_at(body, *keys))
            return error_set(error, "%s: must be text", *keys);
    return true;
}
#define CHECK_TEXTS(body, error, ...)                                                              \
    check_texts((body), (const char *const[]){ __VA_ARGS__, NULL }, (error))

static char *beside(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    if (!path || *path == '/' || !slash)
        return xstrdup(path);
    return format("%.*s/%s", (int)(slash - file), file, path);
}

/* Reads the pair of fields KEY and KEY-data. */
static bool take_pem(const struct entry *entry, const char *key, struct material *material,
                     struct error *error)
{
    auto_free char *data_key = format("%s-data", key);
    if (!CHECK_TEXTS(entry->body, error, key, data_key))
        return false;
    const char *data = text_at(entry->body, data_key), *path = text_at(entry->body, key);
    if (data && path)
        return error_set(error, "has both %s and %s", key, data_key);
    material->path = beside(entry->file, path);
    if (!data)
        return true;
    auto_buffer pem = { 0 };
    if (!base64_decode(span_of(data), &pem) || !contains(pem.data, "-----BEGIN "))
        return error_set(error, "%s: must be PEM text in base64", data_key);
    material->text = buffer_take(&pem);
    return true;
}

static bool is_given(const struct material *material)
{
    return material->text || material->path;
}

static bool take_cluster(const struct entry *cluster, struct access *access, struct error *error)
{
    const json_t *body = cluster->body;
    if (!CHECK_TEXTS(body, error, "server", "tls-server-name", "proxy-url") ||
        !take_pem(cluster, "certificate-authority", &access->ca, error))
        return false;
    access->server = xstrdup(text_at(body, "server"));
    access->server_name = xstrdup(text_at(body, "tls-server-name"));
    access->proxy = xstrdup(text_at(body, "proxy-url"));
    access->insecure = true_at(body, "insecure-skip-tls-verify");

    struct server_url url;
    if (!access->server)
        return error_set(error, "has no server");
    if (!server_url_parse(access->server, &url, error))
        return error_wrap(error, "server");
    if (access->insecure && is_given(&access->ca))
        return error_set(error, "has both a certificate authority and insecure-skip-tls-verify");
    if (access->proxy && !starts_with(access->proxy, "http://") &&
        !starts_with(access->proxy, "https://") && !starts_with(access->proxy, "socks5://"))
        return error_set(error, "proxy-url: must begin with http://, https:// or socks5://");
    return true;
}

static bool check_plugin(const json_t *exec, struct error *error)
{
    const char *version = string_at(exec, "apiVersion");
    if (!text_at(exec, "command"))
        return error_set(error, "has no command");
    if (!equal(version, "client.authentication.k8s.io/v1") &&
        !equal(version, "client.authentication.k8s.io/v1beta1"))
        return error_set(error, "apiVersion: must be client.authentication.k8s.io/v1 or v1beta1");
    if (is_set(json_at(exec, "args")) && !json_is_array(json_at(exec, "args")))
        return error_set(error, "args: must be a list");
    each_element(argument, json_at(exec, "args"))
        if (!json_is_string(argument))
            return error_set(error, "args[%zu]: must be text; put it in quotes", argument_index);
    each_element(variable, json_at(exec, "env"))
        if (!text_at(variable, "name") || !string_at(variable, "value"))
            return error_set(error, "env[%zu]: name and value must be text", variable_index);
    return true;
}

static bool take_plugin(const struct entry *user, const struct entry *cluster,
                        struct access *access, struct error *error)
{
    const json_t *exec = json_at(user->body, "exec");
    if (!is_set(exec))
        return true;
    if (!check_plugin(exec, error))
        return error_wrap(error, "exec");
    if (is_given(&access->token) || is_given(&access->cert))
        return true; /* as in kubectl, fixed credentials win */
    access->exec = json_deep_copy(exec);
    const char *command = text_at(exec, "command");
    auto_free char *path = contains(command, "/") ? beside(user->file, command) : xstrdup(command);
    json_put(access->exec, json_make("%s", path), "command");
    const json_t *extension = json_find(json_at(cluster->body, "extensions"), "name",
                                        "client.authentication.k8s.io/exec");
    json_put(access->exec, json_share(json_at(extension, "extension")), "clusterConfig");
    return true;
}

static bool impersonate(struct access *access, const char *what, const char *value,
                        struct error *error)
{
    if (is_empty(value) || !is_header_safe(value))
        return error_set(error, "as, as-uid, as-groups and as-user-extra must hold one-line text");
    if (!access->impersonation)
        access->impersonation = json_array();
    json_array_append_new(access->impersonation, json_make("'Impersonate-%s: %s'", what, value));
    return true;
}

static bool take_impersonation(const json_t *user, struct access *access, struct error *error)
{
    const char *name = text_at(user, "as"), *uid = text_at(user, "as-uid");
    if ((name && !impersonate(access, "User", name, error)) ||
        (uid && !impersonate(access, "Uid", uid, error)))
        return false;
    const json_t *groups = json_at(user, "as-groups");
    if (is_set(groups) && !json_is_array(groups))
        return error_set(error, "as-groups: must be a list");
    each_element(group, groups)
        if (!impersonate(access, "Group", json_string_value(group), error))
            return false;
    each_field(key, values, json_at(user, "as-user-extra")) {
        auto_free char *escaped = url_escape(key);
        auto_free char *what = format("Extra-%s", escaped);
        each_element(value, values)
            if (!impersonate(access, what, json_string_value(value), error))
                return false;
    }
    return true;
}

static bool take_user(const struct entry *user, struct access *access, struct error *error)
{
    const json_t *body = user->body;
    if (is_set(json_at(body, "auth-provider")))
        return error_set(error, "auth-provider is not supported; use an exec plugin");
    if (text_at(body, "username") || text_at(body, "password"))
        return error_set(error, "username and password are not supported; use a token");
    if (!CHECK_TEXTS(body, error, "token", "tokenFile", "as", "as-uid") ||
        !take_pem(user, "client-certificate", &access->cert, error) ||
        !take_pem(user, "client-key", &access->key, error))
        return false;
    if (is_given(&access->cert) != is_given(&access->key))
        return error_set(error, "needs both a client certificate and its key");
    access->token.text = xstrdup(text_at(body, "token"));
    access->token.path = beside(user->file, text_at(body, "tokenFile"));
    if (access->token.text && !is_header_safe(access->token.text))
        return error_set(error, "token: must be one line");
    return take_impersonation(body, access, error);
}

bool kubeconfig_resolve(const json_t *merged, const char *context_name, struct access *access,
                        struct error *error)
{
    struct entry context, cluster, user;
    if (is_empty(context_name) && !(context_name = string_at(merged, "current")))
        return error_set(error, "there is no current-context; choose one with --context");
    if (!find_entry(merged, "context", context_name, &context, error))
        return false;
    const char *cluster_name = text_at(context.body, "cluster");
    const char *user_name = text_at(context.body, "user");
    if (!CHECK_TEXTS(context.body, error, "cluster", "user", "namespace"))
        return blame(&context, error);
    if (!cluster_name)
        return error_set(error, "names no cluster") || blame(&context, error);
    if (!find_entry(merged, "cluster", cluster_name, &cluster, error) ||
        (user_name && !find_entry(merged, "user", user_name, &user, error)))
        return blame(&context, error);
    access->namespace = xstrdup(text_at(context.body, "namespace"));
    if (!take_cluster(&cluster, access, error))
        return blame(&cluster, error);
    return !user_name ||
           (take_user(&user, access, error) && take_plugin(&user, &cluster, access, error)) ||
           blame(&user, error);
}

bool credential_read(const json_t *printed, const char *api_version, struct credential *credential,
                     struct error *error)
{
    if (!equal(string_at(printed, "kind"), "ExecCredential") ||
        !equal(string_at(printed, "apiVersion"), api_version))
        return error_set(error, "its output is not an ExecCredential of %s", api_version);

    const json_t *status = json_at(printed, "status");
    const char *token = text_at(status, "token"), *cert = text_at(status, "clientCertificateData");
    const char *key = text_at(status, "clientKeyData");
    const char *expiry = text_at(status, "expirationTimestamp");
    millis expires_unix = NEVER;
    if ((!token && !cert) || !cert != !key)
        return error_set(error, "its output needs a token, or a certificate and its key");
    if (token && !is_header_safe(token))
        return error_set(error, "its token is not one line");
    if (expiry && !parse_time(expiry, &expires_unix))
        return error_set(error, "its expirationTimestamp is not a time");
    *credential = (struct credential){ token, cert, key, expires_unix };
    return true;
}
