/* RotateCA as a client sees it that has read N-client once. OpenSSL verifies the chains. */
#include "drover/encoding.h"
#include "drover/pki.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static json_t *read_secret(const struct world *w, const char *name)
{
    json_t *plain = json_object();
    each_field(key, value, json_at(stored(w, KIND_SECRET, name), "data")) {
        auto_buffer text = { 0 };
        assert_true(base64_decode(span_of(json_string_value(value)), &text));
        json_object_set_new(plain, key, json_string(buffer_text(&text)));
    }
    return plain;
}

static bool trusts(const struct world *w, const json_t *verifier, const json_t *peer)
{
    struct key_pair pair = { (char *)string_at(peer, "tls.crt"),
                             (char *)string_at(peer, "tls.key") };
    struct certificate_request now = { .now_unix = w->now.unix_time };
    return pki_check(&pair, string_at(verifier, "ca.crt"), &now, &(struct error){ 0 });
}

static bool can_connect(const struct world *w, const json_t *client)
{
    json_auto_t *server = read_secret(w, "db-server-tls");
    return trusts(w, client, server) && trusts(w, server, client);
}

static const json_t *operate(struct world *w, const char *type, const json_t *client)
{
    auto_free char *name = format("request-%ld", w->version);
    world_request(w, type, NULL);
    for (int i = 0; !json_at(stored(w, KIND_OPERATION, name), "status", "completionTime"); i++) {
        assert_in_range(i, 0, 1000);
        world_run(w, 2 * SECONDS);
        assert_true(can_connect(w, client));
    }
    world_settle(w);
    return json_at(stored(w, KIND_OPERATION, name), "status");
}

static void a_client_works_until_the_rotation_is_finished(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    json_auto_t *first = read_secret(w, "db-client");
    operate(w, "RotateCA", first);
    json_auto_t *second = read_secret(w, "db-client");
    assert_string_not_equal(string_at(first, "tls.crt"), string_at(second, "tls.crt"));
    operate(w, "RotateCA", first);
    world_run(w, 10 * MINUTES);
    assert_true(can_connect(w, first));
    assert_true(can_connect(w, second));
    assert_non_null(world_condition(w, "OldCATrusted"));

    json_auto_t *third = read_secret(w, "db-client");
    operate(w, "FinishCARotation", third);
    json_auto_t *server = read_secret(w, "db-server-tls");
    assert_false(trusts(w, server, first));
    assert_false(trusts(w, server, second));
    assert_false(trusts(w, first, server));
    assert_null(world_condition(w, "OldCATrusted"));
    world_free(w);
}

static void old_authorities_do_not_pile_up(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    json_auto_t *client = read_secret(w, "db-client");
    for (int i = 0; i < 3; i++)
        assert_string_equal(string_at(operate(w, "RotateCA", client), "phase"), "Succeeded");
    assert_contains(string_at(operate(w, "RotateCA", client), "message"),
                    "run FinishCARotation first");
    world_free(w);
}

static void skip_ahead(struct world *w, millis duration)
{
    w->now.unix_time += duration;
    world_restart_worker(w);
    world_run(w, 20 * SECONDS);
    world_settle(w);
}

static void an_unasked_rotation_keeps_the_old_authority_until_it_expires(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    skip_ahead(w, 2400 * DAYS);
    assert_null(world_condition(w, "OldCATrusted"));
    json_auto_t *client = read_secret(w, "db-client");
    skip_ahead(w, 40 * DAYS);
    assert_non_null(world_condition(w, "OldCATrusted"));
    assert_true(can_connect(w, client));
    skip_ahead(w, 1220 * DAYS);
    assert_null(world_condition(w, "OldCATrusted"));
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_client_works_until_the_rotation_is_finished),
        cmocka_unit_test(old_authorities_do_not_pile_up),
        cmocka_unit_test(an_unasked_rotation_keeps_the_old_authority_until_it_expires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
