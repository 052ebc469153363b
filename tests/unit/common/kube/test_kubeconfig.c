#include "tests/unit/unit.h"

#include "common/kube/kubeconfig.h"

#define PEM "LS0tLS1CRUdJTiBY" /* "-----BEGIN X" */
#define SERVER "server: 'https://a'"
#define PLUGIN "apiVersion: client.authentication.k8s.io/v1"
#define auto_access CLEANUP(access_free) struct access

static bool resolve(const char *cluster, const char *user, struct access *access,
                    struct error *error)
{
    auto_free char *text = format("current-context: x\n"
                                  "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
                                  "clusters: [{name: c, cluster: {%s}}]\n"
                                  "users: [{name: u, user: {%s}}]\n",
                                  cluster, user);
    json_auto_t *merged = json_object();
    return kubeconfig_add(merged, span_of(text), "/etc/k/config", error) &&
           kubeconfig_resolve(merged, NULL, access, error);
}

static void paths_start_at_their_file(void **state)
{
    auto_access access = { 0 };
    auto_access plugin = { 0 };
    struct error error;
    assert_true(resolve(SERVER ", certificate-authority: ../ca",
                        "client-certificate: /abs, client-key-data: " PEM ", tokenFile: t", &access,
                        &error));
    assert_string_equal(access.ca.path, "/etc/k/../ca");
    assert_string_equal(access.cert.path, "/abs");
    assert_string_equal(access.key.text, "-----BEGIN X");
    assert_string_equal(access.token.path, "/etc/k/t");
    assert_true(resolve(SERVER, "exec: {command: aws, args: null, " PLUGIN "}", &plugin, &error));
    assert_string_equal(string_at(plugin.exec, "command"), "aws");
}

static void each_fault_is_named_without_its_secret(void **state)
{
    const char *const cases[][3] = {
        { "", "", "/etc/k/config: cluster \"c\": has no server" },
        { "server: 'ftp://a'", "", "server: must begin with https://" },
        { "server: 'https://me:secret@a'", "", "server: must look like" },
        { "server: 443", "", "server: must be text" },
        { SERVER ", certificate-authority-data: secret", "", "must be PEM text in base64" },
        { SERVER ", certificate-authority: a, insecure-skip-tls-verify: true", "", "has both" },
        { SERVER ", proxy-url: 'secret:3128'", "", "proxy-url: must begin" },
        { SERVER, "client-key: k", "user \"u\": needs both" },
        { SERVER, "client-key: k, client-key-data: " PEM, "has both client-key and" },
        { SERVER, "token: \"secret\\nA: b\"", "token: must be one line" },
        { SERVER, "as-groups: [\"a\\r\\nb\"]", "one-line text" },
        { SERVER, "as: a, as-groups: admins", "as-groups: must be a list" },
        { SERVER, "username: a, password: secret", "not supported" },
        { SERVER, "auth-provider: {name: oidc}", "use an exec plugin" },
        { SERVER, "exec: {command: a}", "exec: apiVersion" },
        { SERVER, "exec: {command: a, args: [1], " PLUGIN "}", "args[0]: must be text" },
        { SERVER, "token: [secret", "/etc/k/config:4" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_access access = { 0 };
        struct error error;
        assert_false(resolve(cases[i][0], cases[i][1], &access, &error));
        assert_contains(error.text, cases[i][2]);
        assert_false(contains(error.text, "secret"));
    }
}

static void other_files_are_not_taken_for_kubeconfigs(void **state)
{
    const char *const cases[][2] = {
        { "", "no current-context" },
        { "[1]", "not a kubeconfig" },
        { "kind: Pod", "not a kubeconfig" },
        { "users: {a: b}", "users: must be a list" },
        { "users: [a]", "users[0].name" },
        { "current-context: x\ncontexts: [{name: x}]", "names no cluster" },
        { "current-context: x\ncontexts: [{name: x, context: {cluster: c}}]", "no cluster \"c\"" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *merged = json_object();
        auto_access access = { 0 };
        struct error error;
        assert_false(kubeconfig_add(merged, span_of(cases[i][0]), "f", &error) &&
                     kubeconfig_resolve(merged, NULL, &access, &error));
        assert_contains(error.text, cases[i][1]);
    }
}

static void server_urls_are_split(void **state)
{
    struct server_url url;
    struct error error;
    assert_true(server_url_parse("https://[fd00::1]:6443/k8s/c1/", &url, &error));
    assert_true(url.tls && equal(url.host, "fd00::1") && url.port == 6443);
    assert_true(equal(url.authority, "[fd00::1]:6443") && equal(url.prefix, "/k8s/c1"));
    assert_true(server_url_parse("api.test", &url, &error) && url.tls && url.port == 443);
    assert_true(server_url_parse("http://a/", &url, &error) && !url.tls && url.port == 80);
    const char *const bad[] = { "https://", "a:0", "a:65536", "a:", "fd00::1", "[::1", "a/?b" };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(server_url_parse(bad[i], &url, &error));
}

static bool is_direct(const char *server, const char *no_proxy)
{
    struct server_url url;
    struct error error;
    assert_true(server_url_parse(server, &url, &error));
    return bypasses_proxy(&url, no_proxy);
}

static void no_proxy_takes_domains_addresses_and_networks(void **state)
{
    assert_true(is_direct("localhost", NULL) && is_direct("[::1]", "") && is_direct("a.test", "*"));
    assert_true(is_direct("a.b.test", "x, B.test") && is_direct("b.test", "b.test"));
    assert_true(is_direct("a.b.test", "*.b.test") && is_direct("b.test", "b.test:443"));
    assert_false(is_direct("ab.test", "b.test") || is_direct("b.test", ".b.test"));
    assert_false(is_direct("b.test", "b.test:80") || is_direct("b.test", ",,"));
    assert_true(is_direct("10.111.0.1", "10.96.0.0/12") && is_direct("[fd00::1]", "fd00::/8"));
    assert_false(is_direct("10.112.0.1", "10.96.0.0/12") || is_direct("10.0.0.1", "0.0.1,::/0"));
    assert_true(is_direct("[fd00::1]", "[fd00::1]:443") && is_direct("[fd00::443]", "fd00::443"));
    assert_false(is_direct("[fd00::1]", "[fd00::1]:80,fd00::1:443"));
    assert_false(is_direct("10.0.0.1", "10.0.0.1/33,10.0.0.2"));
}

static void a_plugin_must_print_the_agreed_version(void **state)
{
    json_auto_t *printed =
        json_make("{kind: ExecCredential, apiVersion: v, status:"
                  " {token: secret, expirationTimestamp: '1970-01-01T00:00:02Z'}}");
    struct credential credential;
    struct error error;
    assert_false(credential_read(printed, "other", &credential, &error));
    assert_false(contains(error.text, "secret"));
    assert_false(json_parse(span_of("secret"), &error) || contains(error.text, "secret"));
    assert_true(credential_read(printed, "v", &credential, &error));
    assert_true(equal(credential.token, "secret") && credential.expires_unix == 2 * SECONDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_start_at_their_file),
        cmocka_unit_test(each_fault_is_named_without_its_secret),
        cmocka_unit_test(other_files_are_not_taken_for_kubeconfigs),
        cmocka_unit_test(server_urls_are_split),
        cmocka_unit_test(no_proxy_takes_domains_addresses_and_networks),
        cmocka_unit_test(a_plugin_must_print_the_agreed_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
