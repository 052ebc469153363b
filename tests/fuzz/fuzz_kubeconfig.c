/* A kubeconfig or a plugin's output is refused with a cause, or cannot add a line to a request. */
#include "common/kube/kubeconfig.h"
#include "tests/fuzz/fuzz.h"

static void check_url(const char *url, const char *no_proxy)
{
    struct server_url parts;
    struct error error;
    if (!server_url_parse(url, &parts, &error))
        return;
    assert(*parts.host && parts.port > 0 && parts.port <= 65535 && is_header_safe(url));
    assert(is_header_safe(parts.authority) && is_header_safe(parts.prefix));
    bypasses_proxy(&parts, no_proxy);
    assert(bypasses_proxy(&parts, "*"));
}

static void check_kubeconfig(struct span files, const char *no_proxy)
{
    json_auto_t *merged = json_object();
    struct error error = { 0 };
    bool sound = true;
    while (sound && files.length)
        sound = kubeconfig_add(merged, take_until(&files, "\n---\n"), "/home/config", &error);

    CLEANUP(access_free) struct access access = { 0 };
    if (!sound || !kubeconfig_resolve(merged, NULL, &access, &error)) {
        assert(*error.text);
        return;
    }
    check_url(access.server, no_proxy);
    assert(!access.token.text || is_header_safe(access.token.text));
    each_element(header, access.impersonation)
        assert(is_header_safe(json_string_value(header)));
}

static void check_credential(struct span text)
{
    json_auto_t *printed = json_parse(text, NULL);
    struct credential credential;
    struct error error;
    if (!credential_read(printed, "client.authentication.k8s.io/v1", &credential, &error))
        return;
    assert(credential.token ? is_header_safe(credential.token) : credential.cert != NULL);
    assert(!credential.cert == !credential.key);
}

/* The first line is also taken for a server's URL, a space, and NO_PROXY. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span rest = INPUT(data, size), line = take_until(&rest, "\n");
    struct span word = take_until(&line, " ");
    auto_free char *url = xstrndup(word.data, word.length);
    auto_free char *no_proxy = xstrndup(line.data, line.length);
    check_url(url, no_proxy);
    check_kubeconfig(INPUT(data, size), no_proxy);
    check_credential(INPUT(data, size));
    return 0;
}
