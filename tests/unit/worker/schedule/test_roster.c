/* The roster with the real pipeline. A slot lives for as long as its cluster holds anything. */
#include <stdio.h>

#include "tests/unit/unit.h"
#include "worker/schedule/roster.h"

static struct roster roster;
static struct request *out; /* of the last pass */
static int shard;           /* of shop/orders */

static const struct instant now = { .boot = 1000, .unix_time = 1790000000000 };

static millis still_clock(void)
{
    return now.boot;
}

static struct shard_set all_shards(void)
{
    struct shard_set shards;
    memset(&shards, 0xff, sizeof(shards));
    return shards;
}

static void drop_requests(void)
{
    for (struct request *request; (request = out); request_free(request))
        out = request->next;
}

static int set_up(void **state)
{
    roster = (struct roster){ .clock = still_clock };
    shard = shard_of("shop", "orders");
    roster_gain(&roster, all_shards());
    return 0;
}

static int tear_down(void **state)
{
    drop_requests();
    roster_free(&roster);
    return roster.slots || roster.spaces;
}

static void feed(enum resource_kind kind, const char *name, json_t *spec)
{
    static int version;
    json_auto_t *object = json_make("{metadata: {name: %s, namespace: shop, uid: u-%s,"
                                    " generation: 1, resourceVersion: '%d'}, spec: %p}",
                                    name, name, ++version, spec);
    auto_free char *text = json_text(object);
    roster_put(&roster, &(struct resource){ kind, shard, "shop", name, span_of(text) });
}

/* Its first pass makes a blocking request: it adds the finalizer. */
static void feed_cluster(void)
{
    feed(RESOURCE_CLUSTER, "orders",
         json_make("{engine: etcd, version: '3.6.5', deletionPolicy: Delete}"));
}

static void list_kinds(enum kind count)
{
    for (enum kind kind = 0; kind < count; kind++) {
        roster_begin_list(&roster, kind, all_shards());
        roster_end_list(&roster, kind, 100);
        progress_begin_watch(&roster.progress, kind);
    }
}

static void open_with_cluster(void)
{
    roster_begin_snapshot(&roster, shard);
    feed_cluster();
    roster_end_snapshot(&roster, shard);
    list_kinds(KIND_COUNT);
}

static struct slot *pass(void)
{
    struct effects effects;
    struct slot *slot = roster_pass(&roster, &default_environment, now, &effects);
    if (slot) {
        drop_requests();
        out = effects.requests;
        json_decref(effects.events);
    }
    return slot;
}

static void fail_requests(struct slot *slot)
{
    struct reply reply = { .failure = "timed out", .body = span_of(""), .errors = span_of("") };
    for (struct request *request = out; request; request = request->next)
        roster_answer(&roster, slot, request, reply, now);
    drop_requests();
}

static char *claim(const char *cluster, int shard_label, int version)
{
    json_auto_t *object =
        json_make("{metadata: {name: data, namespace: shop, uid: c, resourceVersion: '%d',"
                  " labels: {drover.dev/cluster: %s, drover.dev/shard: '%d'}}}",
                  version, cluster, shard_label);
    return json_text(object);
}

static void see_claim(enum sighting sighting, const char *cluster, int shard_label, int version)
{
    auto_free char *text = claim(cluster, shard_label, version);
    roster_child_event(&roster, KIND_CLAIM, sighting, span_of(text), version);
}

static void no_pass_runs_before_the_snapshot_and_every_list(void **state)
{
    roster_begin_snapshot(&roster, shard);
    feed_cluster();
    list_kinds(KIND_COUNT);
    assert_null(pass());

    roster_expire(&roster, KIND_COUNT - 1);
    roster_end_snapshot(&roster, shard);
    assert_null(pass());

    list_kinds(KIND_COUNT);
    assert_int_equal(roster_find(&roster, "shop/orders")->ticket.urgency, URGENCY_NEW);
    assert_non_null(pass());
}

static void no_pass_runs_while_a_blocking_request_is_out(void **state)
{
    open_with_cluster();
    struct slot *slot = pass();
    assert_true(slot->blocking_out > 0);
    feed_cluster();
    assert_null(pass());
    fail_requests(slot);
    assert_int_equal(slot->ticket.urgency, URGENCY_UNDER_WAY);
    assert_ptr_equal(pass(), slot);
}

static void passes_go_on_during_a_snapshot(void **state)
{
    open_with_cluster();
    roster_begin_snapshot(&roster, shard);
    assert_non_null(pass());
}

static void a_snapshot_waits_for_the_blocking_request(void **state)
{
    open_with_cluster();
    struct slot *slot = pass();
    roster_begin_snapshot(&roster, shard);
    roster_end_snapshot(&roster, shard);
    assert_true(state_has_resource(slot->state));
    fail_requests(slot);
    assert_null(roster_find(&roster, "shop/orders"));
}

static void changes_after_a_waiting_snapshot_follow_it(void **state)
{
    open_with_cluster();
    struct slot *slot = pass();
    roster_begin_snapshot(&roster, shard);
    roster_end_snapshot(&roster, shard);
    feed_cluster();
    fail_requests(slot);
    assert_true(state_has_resource(roster_find(&roster, "shop/orders")->state));
}

static void a_snapshot_that_begins_again_starts_over(void **state)
{
    roster_begin_snapshot(&roster, shard);
    feed_cluster();
    roster_begin_snapshot(&roster, shard);
    roster_end_snapshot(&roster, shard);
    assert_null(roster.slots);
}

static void an_operation_goes_to_the_cluster_that_it_names(void **state)
{
    feed(RESOURCE_OPERATION, "restart", json_make("{cluster: orders}"));
    assert_false(state_has_resource(roster_find(&roster, "shop/orders")->state));
    roster_remove(&roster, &(struct resource){ RESOURCE_OPERATION, shard, "shop", "restart" });
    assert_null(roster.slots);
}

static void a_child_with_the_wrong_shard_label_is_ignored(void **state)
{
    list_kinds(KIND_COUNT);
    see_claim(CHILD_ADDED, "orders", (shard + 1) % SHARD_COUNT, 101);
    assert_null(roster.slots);
}

static void an_event_that_the_list_covered_is_ignored(void **state)
{
    list_kinds(KIND_COUNT);
    see_claim(CHILD_ADDED, "orders", shard, 100);
    assert_null(roster.slots);
    see_claim(CHILD_ADDED, "orders", shard, 101);
    assert_non_null(roster_find(&roster, "shop/orders"));
    see_claim(CHILD_DELETED, "orders", shard, 102);
    assert_null(roster.slots);
}

static void a_relabelled_child_leaves_its_old_tenant(void **state)
{
    list_kinds(KIND_COUNT);
    see_claim(CHILD_ADDED, "orders", shard, 101);
    see_claim(CHILD_CHANGED, "carts", shard_of("shop", "carts"), 102);
    assert_null(roster_find(&roster, "shop/orders"));
    assert_non_null(roster_find(&roster, "shop/carts"));

    see_claim(CHILD_CHANGED, "", shard_of("shop", "carts"), 103);
    assert_null(roster.slots);
}

static void a_list_replaces_what_was_known(void **state)
{
    list_kinds(KIND_COUNT);
    see_claim(CHILD_ADDED, "orders", shard, 101);

    roster_expire(&roster, KIND_CLAIM);
    roster_begin_list(&roster, KIND_CLAIM, all_shards());
    auto_free char *text = claim("carts", shard_of("shop", "carts"), 7);
    roster_list_item(&roster, KIND_CLAIM, span_of(text));
    roster_end_list(&roster, KIND_CLAIM, 8);
    assert_null(roster_find(&roster, "shop/orders"));
    assert_non_null(roster_find(&roster, "shop/carts"));
}

static void a_regained_shard_starts_afresh(void **state)
{
    open_with_cluster();
    uint64_t incarnation = pass()->incarnation;
    roster_lose(&roster, all_shards());
    assert_null(roster.slots);
    assert_int_equal(queue_next_at(&roster.queue), NEVER);

    roster_gain(&roster, all_shards());
    feed_cluster();
    assert_null(pass());
    open_with_cluster();
    assert_int_not_equal(pass()->incarnation, incarnation);
}

static void an_edit_made_while_the_shard_had_no_owner_goes_first(void **state)
{
    static const char *const names[] = { "a", "b", "c" };
    for (int i = 0; i < 3; i++) {
        roster_begin_snapshot(&roster, shard_of("shop", names[i]));
        json_auto_t *object = json_make(
            "{metadata: {name: %s, uid: u, generation: 2}, status: {observedGeneration: %d}}",
            names[i], i == 1 ? 1 : 2);
        auto_free char *text = json_text(object);
        roster_put(&roster, &(struct resource){ RESOURCE_CLUSTER, shard_of("shop", names[i]),
                                                "shop", names[i], span_of(text) });
    }
    for (int i = 0; i < 3; i++)
        roster_end_snapshot(&roster, shard_of("shop", names[i]));
    list_kinds(KIND_COUNT);
    assert_int_equal(roster_find(&roster, "shop/a")->ticket.urgency, URGENCY_ROUTINE);
    assert_string_equal(pass()->name, "b");
}

#define roster_test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

static void see_secret(const char *namespace, const char *cluster, int number, int bytes)
{
    auto_free char *text = format(
        "{\"metadata\":{\"name\":\"s%d\",\"namespace\":\"%s\",\"uid\":\"s\",\"resourceVersion\":"
        "\"200\",\"labels\":{\"drover.dev/cluster\":\"%s\",\"drover.dev/shard\":\"%d\"}},"
        "\"data\":{\"k\":\"%0*d\"}}",
        number, namespace, cluster, shard_of(namespace, cluster), bytes, 0);
    roster_child_event(&roster, KIND_SECRET, CHILD_ADDED, span_of(text), 200 + number);
}

static size_t bytes_held(void)
{
    size_t bytes = 0;
    for (struct slot *slot = roster.slots; slot; slot = slot->hh.next)
        bytes += state_weight(slot->state);
    return bytes;
}

static void a_cluster_with_too_much_is_parked_until_a_list_shows_less(void **state)
{
    open_with_cluster();
    for (int i = 0; i < 30; i++) {
        see_secret("shop", "orders", i, 1 << 20);
        assert_in_range(bytes_held(), 1, NAMESPACE_ALLOWANCE + CLUSTER_ALLOWANCE);
    }
    struct slot *slot = pass();
    assert_contains(out->body, "PastLimit");
    assert_null(out->next);
    fail_requests(slot);

    struct effects effects;
    struct instant later = { now.boot + RELIST_AFTER, now.unix_time };
    assert_null(roster_pass(&roster, &default_environment, later, &effects));
    struct shard_set batch = roster_next_batch(&roster);
    assert_true(shards_count(&batch) == 1 && shards_have(&batch, shard));
    list_kinds(KIND_COUNT);
    assert_non_null(roster_pass(&roster, &default_environment, later, &effects));
    out = effects.requests;
    assert_contains(out->body, "finalizers");
}

static void children_of_no_cluster_are_bounded_and_harm_no_other(void **state)
{
    open_with_cluster();
    struct slot *slot = pass();
    for (int i = 0; i < 30; i++) {
        auto_free char *name = format("none-%d", i);
        see_secret("shop", name, i, 1 << 20);
    }
    assert_in_range(bytes_held(), 1, NAMESPACE_ALLOWANCE + CLUSTER_ALLOWANCE);
    see_secret("shop", "orders", 30, 4000);
    see_secret("other", "db", 31, 1 << 20);
    assert_true(!slot->relist_at && slot->child_count == 1);
    assert_int_equal(roster_find(&roster, "other/db")->child_count, 1);
    fail_requests(slot);
}

static void new_clusters_cannot_keep_a_shard_listing(void **state)
{
    open_with_cluster();
    for (int i = 0; i < 30; i++) {
        auto_free char *name = format("none-%d", i);
        see_secret("shop", name, i, 1 << 20);
    }
    assert_null(pass()); /* its children may have been among those dropped */
    list_kinds(KIND_COUNT);
    assert_non_null(pass());

    char name[16] = "";
    for (int i = 0; !*name || shard_of("shop", name) != shard; i++)
        snprintf(name, sizeof name, "db-%d", i);
    feed(RESOURCE_CLUSTER, name, json_make("{engine: etcd, version: '3.6.5'}"));
    assert_null(pass());
    assert_true(shards_have(&roster.open, shard));

    struct effects effects;
    struct instant later = { now.boot + RELIST_AFTER, now.unix_time };
    assert_null(roster_pass(&roster, &default_environment, later, &effects));
    assert_false(shards_have(&roster.open, shard));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        roster_test(no_pass_runs_before_the_snapshot_and_every_list),
        roster_test(an_edit_made_while_the_shard_had_no_owner_goes_first),
        roster_test(no_pass_runs_while_a_blocking_request_is_out),
        roster_test(passes_go_on_during_a_snapshot),
        roster_test(a_snapshot_waits_for_the_blocking_request),
        roster_test(changes_after_a_waiting_snapshot_follow_it),
        roster_test(a_snapshot_that_begins_again_starts_over),
        roster_test(an_operation_goes_to_the_cluster_that_it_names),
        roster_test(a_child_with_the_wrong_shard_label_is_ignored),
        roster_test(an_event_that_the_list_covered_is_ignored),
        roster_test(a_relabelled_child_leaves_its_old_tenant),
        roster_test(a_list_replaces_what_was_known),
        roster_test(a_regained_shard_starts_afresh),
        roster_test(a_cluster_with_too_much_is_parked_until_a_list_shows_less),
        roster_test(children_of_no_cluster_are_bounded_and_harm_no_other),
        roster_test(new_clusters_cannot_keep_a_shard_listing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
