/* The work that passes save, and what must still be done in spite of that. */
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"
#include "worker/cache/cluster_state.h"

static int calls;
static unsigned called; /* a bit for each ordinal */

static void count_call(struct world *w, const json_t *pod, const struct request *request,
                       struct model_reply *reply)
{
    calls++;
    called |= 1U << (strrchr(name_of(pod), '-')[1] - '0');
    etcd_model.call(w, pod, request, reply);
}

static int settled_in_large_fleet(void **state)
{
    static struct model counted;
    counted = etcd_model;
    counted.call = count_call;
    struct world *w = *state = world_new(&counted, 1);
    w->environment.probe_rate = 10;
    w->environment.fleet_clusters = 6000;
    world_settle(w);
    world_run(w, 1 * MINUTES);
    calls = 0;
    called = 0;
    return 0;
}

static void checks_stretch_to_keep_the_rate(void **state)
{
    struct environment fleet = { .probe_interval = 1 * MINUTES, .probe_rate = 8 };
    const long minutes_by_clusters[][2] = {
        { 0, 1 }, { 480, 1 }, { 481, 2 }, { 10000, 21 }, { 100000, 60 }
    };
    for (size_t i = 0; i < ARRAY_LEN(minutes_by_clusters); i++) {
        fleet.fleet_clusters = minutes_by_clusters[i][0];
        assert_int_equal(resting_probe_interval(&fleet), minutes_by_clusters[i][1] * MINUTES);
    }
}

static void a_large_fleet_only_asks_the_leader(void **state)
{
    world_run(*state, 30 * MINUTES);
    assert_int_equal(calls, 3 * 3);
    assert_int_equal(__builtin_popcount(called), 1);
    assert_string_equal(string_at(world_condition(*state, "Available"), "reason"), "Healthy");
}

static void a_new_leader_is_found_all_the_same(void **state)
{
    struct world *w = *state;
    const char *next =
        equal(string_at(w->database, "leader"), "db-member-1") ? "db-member-2" : "db-member-1";
    json_put(w->database, json_string(next), "leader");
    world_run(w, 10 * MINUTES);
    assert_true(true_at(json_find(json_at(world_status(w), "members"), "name", next), "leader"));
}

static void a_restart_still_waits_for_a_whole_answer(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{podAnnotations: {a: b}}"));
    json_array_clear(w->writes);
    for (int turn = 0; turn < 100 && called != 0x7; turn++) {
        each_element(write, w->writes)
            assert_false(starts_with(json_string_value(write), "DELETE"));
        world_run(w, 10);
    }
    assert_int_equal(called, 0x7);
    world_settle(w);
}

static void last_copies_are_looked_for_as_often_in_any_fleet(void **state)
{
    struct world *w = world_new(&seaweedfs_model, 1);
    w->environment.fleet_clusters = 100000;
    world_settle(w);
    assert_true(w->state->health.due_at <= w->now.boot + w->environment.probe_interval);
    world_free(w);
}

static void a_new_cluster_creates_what_it_can_at_once(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    json_auto_t *batches = json_array();
    for (int pass = 0; pass < 4; pass++) {
        json_t *batch = json_array();
        struct request *next = pipeline_pass(w->state, &w->environment, w->now).requests;
        for (struct request *request; (request = next); request_free(request)) {
            next = request->next;
            struct model_reply answer = { 0 };
            world_serve(w, request, &answer);
            state_answer(w->state, request,
                         &(struct reply){ NULL, answer.status, buffer_span(&answer.body) }, w->now);
            buffer_free(&answer.body);
            if (request->blocking)
                json_array_append_new(batch, json_string(request->intent->name));
        }
        json_array_append_new(batches, batch);
    }
    assert_json(batches,
                "[[], [db-identity], [db-member-peer, db-server-tls, db-peer-tls, db-member],"
                " [db-member, db, db-member]]");
    world_free(w);
}

static bool is_news(struct world *w, enum kind kind, json_t *object)
{
    store_touch(w, kind, object);
    auto_free char *text = json_text(object);
    bool first = state_put_child(w->state, kind, span_of(text));
    assert_false(state_put_child(w->state, kind, span_of(text)));
    return first;
}

static void the_status_of_a_statefulset_is_no_news(void **state)
{
    json_t *set = stored(*state, KIND_STATEFULSET, "db-member");
    json_put(set, json_integer(2), "status", "readyReplicas");
    assert_false(is_news(*state, KIND_STATEFULSET, set));
    json_put(set, json_integer(2), "spec", "replicas");
    assert_true(is_news(*state, KIND_STATEFULSET, set));
    assert_true(is_news(*state, KIND_POD, stored(*state, KIND_POD, "db-member-0")));
}

static void a_settled_cluster_keeps_no_answers(void **state)
{
    assert_null(((struct world *)*state)->state->rounds);
}

static void a_secret_is_kept_exactly(void **state)
{
    const char *text =
        "{\"binary\":\"AAH/AA==\",\"ca.crt\":\"AAH/AA==\",\"empty\":\"\",\"peer-ca.crt\":\"\",\"word\":\"aGk=\"}";
    struct secret *twin = secret_read(span_of(text)), *secret = secret_read(span_of(text));
    assert_ptr_equal(secret_value(secret, "ca.crt"), secret_value(twin, "ca.crt"));
    secret_free(twin);
    json_auto_t *data = secret_data(secret);
    auto_free char *again = json_text(data);
    assert_string_equal(again, text);
    assert_string_equal(secret_value(secret, "word"), "hi");
    assert_null(secret_value(secret, "wor"));
    secret_free(secret);
}

int main(void)
{
#define IN_LARGE_FLEET(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, settled_in_large_fleet, end_world)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checks_stretch_to_keep_the_rate),
        IN_LARGE_FLEET(a_large_fleet_only_asks_the_leader),
        IN_LARGE_FLEET(a_new_leader_is_found_all_the_same),
        IN_LARGE_FLEET(a_restart_still_waits_for_a_whole_answer),
        cmocka_unit_test(last_copies_are_looked_for_as_often_in_any_fleet),
        cmocka_unit_test(a_new_cluster_creates_what_it_can_at_once),
        IN_LARGE_FLEET(the_status_of_a_statefulset_is_no_news),
        IN_LARGE_FLEET(a_settled_cluster_keeps_no_answers),
        cmocka_unit_test(a_secret_is_kept_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
