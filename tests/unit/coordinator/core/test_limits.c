/* What a coordinator keeps of resources that are past a limit, or that have killed workers. */
#include "coordinator/core/coordinator.h"
#include "drover/scan.h"
#include "tests/unit/unit.h"

#define ETCD "\"engine\":\"etcd\",\"version\":\"3.6.5\""
#define FORMED "\"formed\":true,\"observedGeneration\":1"

static struct coordinator *coordinator;
static struct store *store;
static int generation;

static void ignore_note(void *user, enum log_level level, const char *const *message_and_pairs)
{
}

static int set_up(void **state)
{
    coordinator = coordinator_new(&(struct coordinator_io){ .note = ignore_note }, "c", "c:1", 1);
    store = coordinator_store(coordinator);
    generation = 1;
    return 0;
}

static int tear_down(void **state)
{
    coordinator_free(coordinator);
    return 0;
}

static char *object(const char *namespace, int number, const char *metadata, const char *spec,
                    const char *status)
{
    return format("{\"metadata\":{%s\"namespace\":\"%s\",\"name\":\"r%d\",\"uid\":\"u%d\","
                  "\"generation\":%d},\"spec\":{%s},\"status\":{%s}}",
                  metadata, namespace, number, number, generation, spec, status);
}

static bool put(enum resource_kind kind, char *text)
{
    struct error error;
    auto_free char *owned = text;
    return store_put(store, kind, span_of(owned), &error);
}

static struct span held(const char *namespace, int number)
{
    auto_free char *name = format("r%d", number);
    for (struct entry *entry = store->kinds[RESOURCE_CLUSTER].by_key; entry; entry = entry->hh.next)
        if (equal(entry->resource.namespace, namespace) && equal(entry->resource.name, name))
            return entry->resource.text;
    return span_of(NULL);
}

static size_t bytes_held(void)
{
    size_t bytes = 0;
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        for (struct entry *entry = store->kinds[kind].by_key; entry; entry = entry->hh.next)
            bytes += sizeof(*entry) + entry->resource.text.length;
    return bytes;
}

static void assert_withheld(struct span text, const char *expected)
{
    auto_free char *message = scan_string(scan_at(text, "withheld", "message"));
    assert_contains(message, expected);
    auto_free char *again = resource_trim(text);
    assert_string_equal(again, text.data);
    /* Either makes a worker of 0.1.0 keep its hands off. */
    assert_true(!scan_at(text, "metadata", "name").data || !scan_at(text, "spec", "version").data);
}

static void a_long_part_is_left_out_and_named(void **state)
{
    auto_free char *map = format("\"x\":\"%*s\"", 1400000, "");
    auto_free char *spec = format(ETCD ",\"podAnnotations\":{%s}", map);
    auto_free char *labels = format("\"labels\":{%s},", map);
    auto_free char *notes = format("\"annotations\":{%s},", map);
    put(RESOURCE_CLUSTER, object("a", 0, "", spec, "\"acceptedSpec\":\"{}\""));
    put(RESOURCE_CLUSTER, object("a", 1, labels, ETCD, ""));
    put(RESOURCE_CLUSTER, object("a", 2, "", ETCD, map));
    put(RESOURCE_CLUSTER, object("a", 3, notes, ETCD, ""));
    assert_true(put(RESOURCE_OPERATION, object("a", 4, notes, "\"cluster\":\"r3\"", "")));
    assert_false(put(RESOURCE_OPERATION, object("a", 5, "", "\"cluster\":\"r3\"", map)));

    assert_withheld(held("a", 0), "spec.podAnnotations.x: takes spec past its limit of 256 KiB");
    assert_non_null(scan_at(held("a", 0), "status", "acceptedSpec").data);
    assert_withheld(held("a", 1), "metadata.labels.x:");
    assert_withheld(held("a", 2), "status.x:");
    assert_true(span_is(scan_at(held("a", 3), "spec"), "{" ETCD "}"));
    assert_in_range(bytes_held(), 1, 4 << 10);
}

static void a_spec_that_was_in_effect_stays_until_it_is_edited(void **state)
{
    auto_free char *spec = format(ETCD ",\"podAnnotations\":{\"x\":\"%*s\"}", 300000, "");
    put(RESOURCE_CLUSTER, object("a", 0, "", spec, FORMED));
    assert_null(scan_at(held("a", 0), "withheld").data);
    assert_int_equal(scan_at(held("a", 0), "spec").length, strlen(spec) + 2);
    put(RESOURCE_CLUSTER,
        object("a", 1, "", spec,
               FORMED ",\"conditions\":[{\"type\":\"Ready\",\"reason\":\"InvalidSpec\"}]"));
    assert_withheld(held("a", 1), "spec.podAnnotations");
    generation++;
    put(RESOURCE_CLUSTER, object("a", 0, "", spec, FORMED));
    assert_withheld(held("a", 0), "spec.podAnnotations");
}

static void a_namespace_holds_only_so_much_and_only_its_own_clusters_suffer(void **state)
{
    auto_free char *spec = format(ETCD ",\"podAnnotations\":{\"x\":\"%*s\"}", 250000, "");
    for (int i = 0; i < 100; i++)
        put(RESOURCE_CLUSTER, object("a", i, "", spec, i < 10 || i >= 60 ? FORMED : ""));
    assert_withheld(held("a", 59), "metadata.namespace:");
    assert_null(scan_at(held("a", 60), "withheld").data);
    assert_withheld(held("a", 99), "metadata.namespace:");
    int ignored = 0;
    for (int i = 100; i < 8000; i++) {
        ignored += !put(RESOURCE_CLUSTER, object("a", i, "", ETCD, ""));
        ignored += !put(RESOURCE_OPERATION, object("a", i, "", "\"cluster\":\"r0\"", ""));
    }
    assert_true(ignored > 0);
    assert_in_range(bytes_held(), 1, MOST_CLUSTER_BYTES + MOST_STUB_BYTES + MOST_OPERATION_BYTES);

    put(RESOURCE_CLUSTER, object("a", 9000, "", ETCD, FORMED));
    put(RESOURCE_CLUSTER, object("b", 0, "", spec, ""));
    assert_non_null(scan_at(held("a", 9000), "spec", "version").data);
    assert_non_null(scan_at(held("b", 0), "spec", "version").data);

    assert_false(store->allowances.has_new_room);
    for (int i = 0; i < 40; i++) {
        auto_free char *gone = object("a", i, "", "", "");
        store_remove(store, RESOURCE_CLUSTER, span_of(gone));
    }
    assert_true(store->allowances.has_new_room);
    put(RESOURCE_CLUSTER, object("a", 59, "", spec, ""));
    assert_null(scan_at(held("a", 59), "withheld").data);
}

static void ended_operations_leave_room_for_new_ones(void **state)
{
    for (int i = 0; i < 5000; i++)
        assert_true(put(RESOURCE_OPERATION, object("a", i, "", "", "\"phase\":\"Succeeded\"")));
    unsigned before = HASH_COUNT(store->kinds[RESOURCE_OPERATION].by_key);
    assert_true(put(RESOURCE_OPERATION, object("a", 5000, "", "", "")));
    assert_int_equal(HASH_COUNT(store->kinds[RESOURCE_OPERATION].by_key), before + 1);
}

/* Returns whether the cluster is quarantined afterwards. */
static bool report(uint64_t id, uint64_t edition, millis now)
{
    auto_buffer frame = { 0 };
    message_encode(&(struct message){ MESSAGE_DEATH, .death = { id, edition, "a", "r0" } }, &frame);
    assert_int_equal(frame.data[0], 2);
    coordinator_received(coordinator, now, 1, buffer_span(&frame));
    return scan_is(scan_at(held("a", 0), "withheld", "reason"), "Quarantined");
}

static void the_second_death_quarantines_until_an_edit(void **state)
{
    put(RESOURCE_CLUSTER, object("a", 0, "", ETCD, ""));
    uint64_t edition = resource_edition(held("a", 0));
    assert_false(report(1, edition, 0));
    assert_false(report(1, edition, SECONDS));
    assert_false(report(2, edition + 1, SECONDS));
    assert_false(report(3, edition, 2 * HOURS));
    put(RESOURCE_CLUSTER, object("a", 0, "", ETCD, FORMED));
    uint64_t change = store->last_change;
    assert_true(report(4, edition, 2 * HOURS + MINUTES));
    assert_true(store->last_change > change);
    put(RESOURCE_CLUSTER, object("a", 0, "", ETCD, ""));
    assert_withheld(held("a", 0), "until its spec is edited");

    generation++;
    put(RESOURCE_CLUSTER, object("a", 0, "", ETCD, ""));
    assert_false(report(4, edition, 2 * HOURS + MINUTES));
    assert_false(report(5, resource_edition(held("a", 0)), 2 * HOURS + MINUTES));
}

static void a_new_leader_learns_of_a_quarantine_from_the_status(void **state)
{
    const char *status = FORMED ",\"conditions\":[{\"type\":\"Ready\",\"reason\":\"Quarantined\"}]";
    put(RESOURCE_CLUSTER, object("a", 0, "", ETCD, status));
    assert_true(resource_is_stub(held("a", 0)));
    generation++;
    put(RESOURCE_CLUSTER, object("a", 0, "", ETCD, status));
    assert_null(scan_at(held("a", 0), "withheld").data);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_long_part_is_left_out_and_named),
        TEST(a_spec_that_was_in_effect_stays_until_it_is_edited),
        TEST(a_namespace_holds_only_so_much_and_only_its_own_clusters_suffer),
        TEST(ended_operations_leave_room_for_new_ones),
        TEST(the_second_death_quarantines_until_an_edit),
        TEST(a_new_leader_learns_of_a_quarantine_from_the_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
