/* FoundationDB when its answers are slow, and whom it trusts. */
#include "drover/encoding.h"
#include "drover/pki.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

#define CREATION_TAKES (4 * SECONDS)
#define FIRST_RECOVERY (20 * SECONDS)

static const char *command_of(const struct request *request)
{
    char *const *last = request->exec.argv;
    while (last[1])
        last++;
    return *last;
}

/* A status tells of the moment that it began, and a creation shows only once it has ended. */
static void call_sluggishly(struct world *w, const json_t *pod, const struct request *request,
                            struct model_reply *reply)
{
    millis created_at = integer_at(w->database, "createdAt");
    if (starts_with(command_of(request), "configure new")) {
        json_put(w->database, json_integer(w->now.boot + CREATION_TAKES), "createdAt");
        foundationdb_model.call(w, pod, request, reply); /* which fails on a second one */
        buffer_add_text(&reply->body, "Database created\n");
        reply->takes = CREATION_TAKES;
    } else if (created_at && w->now.boot >= created_at + FIRST_RECOVERY) {
        foundationdb_model.call(w, pod, request, reply);
    } else {
        bool is_missing = !created_at || w->now.boot < created_at;
        json_auto_t *status =
            json_make("{client: {coordinators: {quorum_reachable: true}}, cluster: %p}",
                      is_missing ? json_make("{layers: {_error: configurationMissing}}") : NULL);
        auto_free char *text = json_text(status);
        reply->status = world_random(w, 3) ? 0 : -1;
        buffer_add_text(&reply->body, text);
        reply->takes = (millis)world_random(w, 6 * SECONDS);
    }
}

static void a_status_from_before_the_creation_does_not_repeat_it(void **state)
{
    struct model model = foundationdb_model;
    model.call = call_sluggishly;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct world *w = world_new(&model, seed);
        w->environment.probe_interval = 2 * SECONDS;
        world_settle(w);
        world_free(w);
    }
}

static void call_slowly(struct world *w, const json_t *pod, const struct request *request,
                        struct model_reply *reply)
{
    foundationdb_model.call(w, pod, request, reply);
    if (true_at(w->database, "slow"))
        reply->takes = equal(command_of(request), "status json") ? 10 * SECONDS : 20 * SECONDS;
}

static void a_database_that_answers_slowly_is_available_and_can_shrink(void **state)
{
    struct model model = foundationdb_model;
    model.call = call_slowly;
    struct world *w = world_new(&model, 1);
    world_edit(w, json_make("{components: {storage: {replicas: 4}}}"));
    world_settle(w);
    json_put(w->database, json_true(), "slow");
    world_run(w, 2 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Available"), "reason"), "Healthy");
    world_edit(w, json_make("{components: {storage: {replicas: 3}}}"));
    world_settle(w);
    assert_null(stored(w, KIND_POD, "db-storage-3"));
    assert_int_equal(json_object_size(json_at(w->database, "excluded")), 0);
    world_free(w);
}

static void call_with_extras(struct world *w, const json_t *pod, const struct request *request,
                             struct model_reply *reply)
{
    foundationdb_model.call(w, pod, request, reply);
    json_auto_t *status = json_parse(buffer_span(&reply->body), NULL);
    if (!json_at(status, "cluster"))
        return;
    json_object_update(json_at(status, "cluster"), json_at(w->database, "extras"));
    auto_free char *text = json_text(status);
    buffer_free(&reply->body);
    buffer_add_text(&reply->body, text);
}

static void a_database_that_refuses_clients_is_not_available(void **state)
{
    struct model model = foundationdb_model;
    model.call = call_with_extras;
    struct world *w = world_new(&model, 1);
    json_auto_t *cases = json_make("[{database_lock_state: {locked: true}},"
                                   " {messages: [{name: transaction_start_probe_timeout}]}]");
    each_element(extras, cases) {
        json_put(w->database, NULL, "extras");
        world_settle(w);
        json_put(w->database, json_share(extras), "extras");
        world_run(w, MINUTES);
        assert_string_equal(string_at(world_condition(w, "Available"), "status"), "False");
    }
    world_free(w);
}

static void coordinators_end_up_under_one_disruption_budget(void **state)
{
    struct world *w = world_new(&foundationdb_model, 1);
    world_settle(w);
    json_put(w->database,
             json_make("'db:moved@db-storage-0.db-storage-peer.%s,db-storage-1.db-storage-peer.%s,"
                       "db-log-0.db-log-peer.%s'",
                       "shop.svc.cluster.local:4500:tls", "shop.svc.cluster.local:4500:tls",
                       "shop.svc.cluster.local:4500:tls"),
             "connection");
    world_run(w, 2 * MINUTES);
    world_settle(w);
    assert_contains(string_at(w->database, "connection"), "db-storage-2.");
    assert_false(contains(string_at(w->database, "connection"), "db-log-"));
    world_free(w);
}

static void provide(struct world *w, const struct key_pair *authority, const char *secret,
                    const char *common_name, const char *const *names)
{
    const struct certificate_request request = {
        common_name,
        .names = names,
        .server = true,
        .client = true,
        .now_unix = w->now.unix_time,
        .lifetime = 100 * DAYS,
    };
    auto_key_pair pair = { 0 };
    struct error error;
    assert_true(pki_issue(authority, &request, &pair, &error));
    auto_free char *ca = base64_encode(span_of(authority->certificate));
    auto_free char *certificate = base64_encode(span_of(pair.certificate));
    auto_free char *key = base64_encode(span_of(pair.key));
    store_create(w, KIND_SECRET,
                 json_make("{metadata: {namespace: shop, name: %s},"
                           " data: {ca.crt: %s, tls.crt: %s, tls.key: %s}}",
                           secret, ca, certificate, key));
}

static struct world *with_provided(int revision, const char *client_name)
{
    struct world *w = world_new_at_revision(&foundationdb_model, 1, revision);
    auto_key_pair authority = pki_new_authority(&(struct certificate_request){
        "company", .now_unix = w->now.unix_time, .lifetime = 1000 * DAYS });
    provide(w, &authority, "servers", "Shop, Inc. | $(db)",
            (const char *const[]){ "*.db-storage-peer.shop.svc.cluster.local",
                                   "*.db-log-peer.shop.svc.cluster.local", NULL });
    provide(w, &authority, "clients", NULL, (const char *const[]){ client_name, NULL });
    world_edit(w, json_make("{tls: {mode: Provided, server: {secretName: servers},"
                            "       client: {secretName: clients}}}"));
    return w;
}

static const char *peer_rules(const struct world *w)
{
    const json_t *env = json_at(main_container(stored(w, KIND_POD, "db-log-0")), "env");
    return string_at(json_find(env, "name", "FDB_TLS_VERIFY_PEERS"), "value");
}

static void only_the_provided_certificates_are_accepted(void **state)
{
    struct world *w = with_provided(2, "app.example");
    world_settle(w);
    assert_string_equal(peer_rules(w), "S.CN=Shop\\2c\\20Inc.\\20\\7c\\20\\24\\28db\\29"
                                       "|S.subjectAltName=DNS:app.example");
    world_free(w);

    w = with_provided(2, NULL);
    world_run(w, MINUTES);
    assert_contains(string_at(world_condition(w, "Stalled"), "message"), "spec.tls.client");
    world_free(w);

    w = with_provided(1, NULL);
    world_settle(w);
    assert_null(peer_rules(w));
    world_free(w);
}

static void a_group_leaves_in_the_edit_that_raises_the_redundancy(void **state)
{
    struct world *w = world_new(&foundationdb_model, 1);
    world_edit(w, json_make("{foundationdb: {redundancyMode: single},"
                            " components: {storage: {replicas: 4}}}"));
    world_settle(w);
    world_edit(w, json_make("{foundationdb: {redundancyMode: double},"
                            " components: {storage: {replicas: 3}}}"));
    world_settle(w);
    assert_null(stored(w, KIND_POD, "db-storage-3"));
    assert_contains(string_at(w->database, "connection"), "db-storage-2");
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_leaves_in_the_edit_that_raises_the_redundancy),
        cmocka_unit_test(a_status_from_before_the_creation_does_not_repeat_it),
        cmocka_unit_test(a_database_that_answers_slowly_is_available_and_can_shrink),
        cmocka_unit_test(a_database_that_refuses_clients_is_not_available),
        cmocka_unit_test(coordinators_end_up_under_one_disruption_budget),
        cmocka_unit_test(only_the_provided_certificates_are_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
