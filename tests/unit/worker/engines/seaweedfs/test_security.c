/* SeaweedFS's safety revision, its provided certificates, and its default NetworkPolicy. */
#include "drover/encoding.h"
#include "drover/pki.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static int revision_of(const json_t *pod)
{
    return json_at(pod, "metadata", "annotations", "drover.dev/revision") ? 2 : 1;
}

static const char *security_toml(const struct world *w)
{
    return string_at(stored(w, KIND_CONFIG_MAP, "db-master"), "data", "security.toml");
}

/* A master answers only in the scheme that it was started with. */
static void call_strictly(struct world *w, const json_t *pod, const struct request *request,
                          struct model_reply *reply)
{
    bool speaks_tls = revision_of(pod) == 2 && security_toml(w);
    if (request->type == REQUEST_HTTP && request->http.port == 9333 &&
        speaks_tls != (request->http.certificate != NULL))
        world_fail(w, "%s was called in the wrong scheme", name_of(pod));
    seaweedfs_model.call(w, pod, request, reply);
}

static bool start_apart(struct world *w, const json_t *pod)
{
    each_field(name, other, w->stored[KIND_POD])
        if (security_toml(w) && !json_at(other, "metadata", "labels", "job-name") &&
            json_at(other, "metadata", "annotations", "drover.dev/template") &&
            revision_of(other) != revision_of(pod))
            world_fail(w, "%s starts beside %s, which it cannot reach", name_of(pod), name);
    json_array_append_new(json_at(w->database, "started"),
                          json_share(json_at(pod, "metadata", "uid")));
    return seaweedfs_model.start(w, pod);
}

static struct model model;

static struct world *new_world(int revision, const char *more_spec)
{
    static char spec[1024];
    json_auto_t *merged = json_parse(span_of(seaweedfs_model.spec), NULL);
    json_auto_t *more = json_parse(span_of(more_spec), NULL);
    merge_patch(merged, more);
    auto_free char *text = json_text(merged);
    snprintf(spec, sizeof spec, "%s", text);
    model = seaweedfs_model;
    model.spec = spec;
    model.call = call_strictly;
    model.start = start_apart;
    return revision == 1 ? world_new_at_revision(&model, 1, 1) : world_new(&model, 1);
}

static bool is_revised(const struct world *w)
{
    json_auto_t *record = world_record(w);
    return integer_at(record, "revision") >= 2 && !world_condition(w, "Revised");
}

static void await_revision(struct world *w)
{
    for (int minutes = 0; !is_revised(w); minutes++) {
        assert_in_range(minutes, 0, 60);
        world_run(w, 1 * MINUTES);
    }
    world_settle(w);
}

/* Runs until it serves at its old revision. */
static void await_client_secret(struct world *w)
{
    for (int seconds = 0; !stored(w, KIND_SECRET, "db-client"); seconds++) {
        assert_in_range(seconds, 0, 6000);
        world_run(w, 100);
    }
}

static void the_revision_is_one_full_stop_that_keeps_disks_and_keys(void **state)
{
    struct world *w = new_world(1, "{}");
    await_client_secret(w);
    assert_false(contains(security_toml(w), "[https."));
    assert_null(
        stored(w, KIND_NETWORK_POLICY, "db")); /* it would open ports that ask for nothing */
    json_auto_t *keys = json_deep_copy(json_at(stored(w, KIND_SECRET, "db-client"), "data"));
    json_auto_t *claims = json_object();
    each_field(name, claim, w->stored[KIND_CLAIM])
        json_put(claims, json_share(json_at(claim, "metadata", "uid")), name);
    json_put(w->database, json_array(), "started");

    await_revision(w);
    json_auto_t *started = json_object();
    each_element(uid, json_at(w->database, "started"))
        json_put(started, json_true(), json_string_value(uid));
    assert_int_equal(json_object_size(started), 9);
    assert_true(contains(security_toml(w), "[https.master]"));
    assert_non_null(stored(w, KIND_NETWORK_POLICY, "db"));
    assert_true(json_equal(keys, json_at(stored(w, KIND_SECRET, "db-client"), "data")));
    each_field(name, uid, claims)
        assert_true(json_equal(uid, json_at(stored(w, KIND_CLAIM, name), "metadata", "uid")));
    world_free(w);
}

static void without_tls_it_is_a_roll_that_ends_resumable_uploads(void **state)
{
    struct world *w = new_world(1, "{\"tls\": {\"mode\": \"Disabled\"}}");
    await_client_secret(w);
    while (!is_revised(w)) {
        assert_true(json_object_size(w->stored[KIND_POD]) >= 8);
        assert_in_range(w->now.boot, 0, 2 * HOURS);
        world_run(w, 1 * SECONDS);
    }
    const json_t *filer = main_container(stored(w, KIND_POD, "db-filer-0"));
    assert_true(json_has_string(json_at(filer, "args"), "-tusBasePath="));
    assert_null(stored(w, KIND_NETWORK_POLICY, "db"));
    world_free(w);
}

static struct world *with_provided(int revision, const char *client_name)
{
    struct world *w = new_world(
        revision, "{\"tls\": {\"mode\": \"Provided\", \"server\": {\"secretName\": \"s\"},"
                  " \"client\": {\"secretName\": \"c\"}}}");
    struct certificate_request request = {
        .common_name = "media",
        .names = (const char *const[]){ "*.db-master-peer.shop.svc.cluster.local",
                                        "*.db-volume-peer.shop.svc.cluster.local",
                                        "*.db-filer-peer.shop.svc.cluster.local",
                                        "*.db-s3-peer.shop.svc.cluster.local", NULL },
        .server = true,
        .client = true,
        .now_unix = w->now.unix_time,
        .lifetime = 90 * DAYS,
    };
    auto_key_pair company = pki_new_authority(&(struct certificate_request){
        .common_name = "company", .now_unix = request.now_unix, .lifetime = request.lifetime });
    for (const char *name = "s"; name; name = *name == 's' ? "c" : NULL) {
        auto_key_pair pair = { 0 };
        struct error error;
        assert_true(pki_issue(&company, &request, &pair, &error));
        auto_free char *ca = base64_encode(span_of(company.certificate));
        auto_free char *certificate = base64_encode(span_of(pair.certificate));
        auto_free char *key = base64_encode(span_of(pair.key));
        store_create(
            w, KIND_SECRET,
            json_make("{metadata: {name: %s}, data: {ca.crt: %s, tls.crt: %s, tls.key: %s}}", name,
                      ca, certificate, key));
        request.common_name = client_name;
    }
    return w;
}

static void provided_certificates_are_admitted_by_name(void **state)
{
    struct world *w = with_provided(1, "a \"b\"");
    await_revision(w);
    assert_true(contains(security_toml(w), "allowed_commonNames = \"media,a \\\"b\\\"\"\n"));
    const json_t *pair = json_at(stored(w, KIND_SECRET, "db-http-tls"), "data");
    assert_string_equal(string_at(pair, "tls.key"),
                        string_at(stored(w, KIND_SECRET, "db-client"), "data", "http.key"));

    /* As after restoring an identity from before the revision. */
    json_auto_t *key = json_share(json_at(pair, "tls.key"));
    json_t *identity = stored(w, KIND_SECRET, "db-identity");
    json_put(identity, NULL, "data", "http.key");
    json_put(identity, NULL, "data", "http.crt");
    store_touch(w, KIND_SECRET, identity);
    world_run(w, 1 * MINUTES);
    assert_true(
        json_equal(key, json_at(stored(w, KIND_SECRET, "db-identity"), "data", "http.key")));
    world_free(w);
}

static void a_new_cluster_needs_names_that_can_be_listed(void **state)
{
    static const char *const names[] = { NULL, "media,payroll" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct world *w = with_provided(2, names[i]);
        world_run(w, 1 * MINUTES);
        assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "BadCertificate");
        assert_true(contains(string_at(world_condition(w, "Stalled"), "message"), "common name"));
        assert_int_equal(json_object_size(w->stored[KIND_POD]), 0);
        world_free(w);
    }
}

static void an_old_cluster_without_them_is_revised_and_told(void **state)
{
    struct world *w = with_provided(1, NULL);
    await_revision(w);
    assert_true(contains(security_toml(w), "[https.master]"));
    assert_false(contains(security_toml(w), "allowed_commonNames"));
    assert_string_equal(string_at(world_condition(w, "Closed"), "reason"), "NoCommonName");
    world_free(w);
}

static const json_t *rule(const struct world *w, size_t index)
{
    return json_array_get(json_at(stored(w, KIND_NETWORK_POLICY, "db"), "spec", "ingress"), index);
}

static bool is_open_to_all(const struct world *w, int port)
{
    each_element(range, json_at(rule(w, 1), "ports")) {
        int64_t first = integer_at(range, "port");
        if (port >= first && port <= MAX(first, integer_at(range, "endPort")))
            return !json_at(rule(w, 1), "from");
    }
    return false;
}

static void the_default_policy_guards_the_metrics_port_alone(void **state)
{
    struct world *w = new_world(2, "{}");
    world_settle(w);
    for (int port = 1; port <= 65535; port += port > 9300 && port < 9400 ? 1 : 31)
        assert_int_equal(is_open_to_all(w, port), port != 9327);
    assert_json(rule(w, 2), "{from: [{podSelector: {}},"
                            " {namespaceSelector: {matchLabels: {drover.dev/scraper: 'true'}}}],"
                            " ports: [{protocol: TCP, port: 9327}]}");

    world_edit(w, json_make("{networkPolicy: {scrapers: [{ipBlock: {cidr: 10.1.0.0/16}}]}}"));
    world_settle(w);
    assert_json(json_at(rule(w, 2), "from"), "[{ipBlock: {cidr: 10.1.0.0/16}}]");
    world_edit(w, json_make("{networkPolicy: {enabled: false}}"));
    world_settle(w);
    assert_null(stored(w, KIND_NETWORK_POLICY, "db"));
    world_free(w);
}

static void trouble_with_it_is_reported_but_holds_nothing_up(void **state)
{
    struct world *w = new_world(2, "{}");
    store_create(w, KIND_NETWORK_POLICY,
                 json_make("{metadata: {name: db}, spec: {podSelector: {}}}"));
    world_settle(w);
    assert_string_equal(string_at(world_condition(w, "MetricsGuarded"), "reason"), "NameConflict");
    assert_json(json_at(stored(w, KIND_NETWORK_POLICY, "db"), "spec"), "{podSelector: {}}");
    store_delete(w, KIND_NETWORK_POLICY, stored(w, KIND_NETWORK_POLICY, "db"));
    world_run(w, 1 * MINUTES);
    assert_null(world_condition(w, "MetricsGuarded"));
    world_free(w);

    w = new_world(2, "{}");
    w->environment.missing_kinds |= 1U << KIND_NETWORK_POLICY;
    world_settle(w);
    assert_string_equal(string_at(world_condition(w, "MetricsGuarded"), "reason"), "Forbidden");
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_revision_is_one_full_stop_that_keeps_disks_and_keys),
        cmocka_unit_test(without_tls_it_is_a_roll_that_ends_resumable_uploads),
        cmocka_unit_test(provided_certificates_are_admitted_by_name),
        cmocka_unit_test(a_new_cluster_needs_names_that_can_be_listed),
        cmocka_unit_test(an_old_cluster_without_them_is_revised_and_told),
        cmocka_unit_test(the_default_policy_guards_the_metrics_port_alone),
        cmocka_unit_test(trouble_with_it_is_reported_but_holds_nothing_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
