/* Changes of provided certificates that take more than the one edit that the oracle makes. */
#include "tests/unit/unit.h"
#include "tests/unit/world/provided.h"

static struct world *moved_to_provided(void)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    auto_key_pair company = company_authority(w);
    struct certificate_request any = { "app",
                                       .names = NAMES("*.db-member-peer.shop.svc.cluster.local") };
    provide(w, &company, "server", any);
    provide(w, &company, "peer", any);
    provide(w, &company, "client",
            (struct certificate_request){ "app", .names = NAMES("app.example") });
    world_settle(w);
    json_array_clear(w->writes);
    return w;
}

static void assert_stalls(struct world *w, const char *reason)
{
    world_run(w, 30 * SECONDS);
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), reason);
    each_element(write, w->writes)
        assert_string_equal(json_string_value(write), "PUT DroverCluster db"); /* its status */
}

static void an_unfit_renewal_does_not_reach_applications(void **state)
{
    struct world *w = moved_to_provided();
    json_t *secret = stored(w, KIND_SECRET, "own-client");
    json_put(secret, json_share(json_at(stored(w, KIND_SECRET, "own-peer"), "data", "tls.key")),
             "data", "tls.key");
    store_touch(w, KIND_SECRET, secret);
    assert_stalls(w, "BadCertificate");
    world_free(w);
}

static void a_lost_statefulset_returns_with_the_last_fit_certificate(void **state)
{
    struct world *w = moved_to_provided();
    world_edit(w, json_make("{tls: {server: {secretName: own-client}}}"));
    assert_stalls(w, "BadCertificate");
    store_remove(w, KIND_STATEFULSET, stored(w, KIND_STATEFULSET, "db-member"));
    world_run(w, 30 * SECONDS);
    auto_free char *text = json_text(stored(w, KIND_STATEFULSET, "db-member"));
    assert_contains(text, "own-server");
    world_free(w);
}

static void the_first_authority_returns_only_in_hibernation(void **state)
{
    struct world *w = moved_to_provided();
    world_edit(w, json_make("{tls: null}"));
    assert_stalls(w, "InvalidSpec");
    world_edit(w, json_make("{hibernate: true}"));
    world_settle(w);
    world_edit(w, json_make("{hibernate: false}"));
    world_settle(w);
    assert_non_null(stored(w, KIND_SECRET, "db-server-tls"));
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unfit_renewal_does_not_reach_applications),
        cmocka_unit_test(a_lost_statefulset_returns_with_the_last_fit_certificate),
        cmocka_unit_test(the_first_authority_returns_only_in_hibernation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
