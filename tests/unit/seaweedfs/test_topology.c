#include "tests/unit/unit.h"
#include "worker/engines/seaweedfs/topology.h"

static bool fits(const char *digits, json_t *stolen_layout)
{
    json_auto_t *layout = stolen_layout;
    struct replication replication;
    assert_true(parse_replication(digits, &replication));
    return layout_fits(layout, replication);
}

static void replication_is_three_small_digits(void **state)
{
    struct replication replication;
    assert_true(parse_replication("210", &replication));
    assert_int_equal(replication.centers, 2);
    assert_int_equal(copies_of(replication), 4);
    static const char *const bad[] = { NULL, "", "01", "0010", "003", "0x1", "-01" };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(parse_replication(bad[i], &replication));
}

static void copies_need_their_own_kind_of_place(void **state)
{
    assert_true(fits("000", json_make("{a: {x: 1}}")));
    assert_false(fits("000", json_make("{a: {x: 0}}")));
    assert_true(fits("001", json_make("{a: {x: 2}}")));
    assert_false(fits("001", json_make("{a: {x: 1, y: 1}}")));
    assert_true(fits("010", json_make("{a: {x: 1, y: 1}}")));
    assert_false(fits("010", json_make("{a: {x: 9}, b: {y: 9}}")));
    assert_true(fits("100", json_make("{a: {x: 1}, b: {x: 1}}")));
    assert_false(fits("100", json_make("{a: {x: 1}, b: {x: 0}}")));
    assert_false(fits("011", json_make("{a: {x: 2, y: 1}}")));
    assert_true(fits("111", json_make("{a: {x: 1}, b: {x: 2, y: 2}}")));
}

/* `racks` is {rack: {address: [volume]}}, in one data centre. Each server has five slots. */
static struct topology topology_of(json_t *racks)
{
    json_t *listed = json_array();
    each_field(rack, servers, racks) {
        json_t *nodes = json_array();
        each_field(address, volumes, servers)
            json_array_append_new(nodes, json_make("{Url: %s, Max: 5}", address));
        json_array_append_new(listed, json_make("{Id: %s, DataNodes: %p}", rack, nodes));
    }
    json_auto_t *directory = json_make("{Topology: {DataCenters: [{Id: dc, Racks: %p}]}}", listed);
    json_auto_t *volumes = json_make("{Volumes: {DataCenters: {dc: %p}}}", racks);
    struct topology topology;
    assert_true(topology_read(directory, volumes, &topology));
    return topology;
}

#define TOPOLOGY(name, racks)                                                                      \
    CLEANUP(topology_free) struct topology name = topology_of(json_make(racks))
#define ALONE(id) "{Id: " #id ", ReplicaPlacement: {}}"
#define IN_RACK(id) "{Id: " #id ", ReplicaPlacement: {node: 1}}"
#define ACROSS(id) "{Id: " #id ", ReplicaPlacement: {rack: 1}}"

static void copies_are_counted(void **state)
{
    TOPOLOGY(topology, "{r: {a: [" IN_RACK(1) ", " IN_RACK(2) "], b: [" IN_RACK(1) ", " ALONE(
                           3) "], c: [" ALONE(3) "], d: null}}");
    assert_int_equal(topology.lacking, 1);
    assert_true(topology.can_repair);
    assert_json(topology.layout, "{dc: {r: 4}}");
    assert_int_equal(extra_copies(json_at(topology.volumes, "3")), 1);
    assert_json(topology.servers, "{a: {center: dc, rack: r, holds: 2, free: 3, lastCopy: true},"
                                  " b: {center: dc, rack: r, holds: 2, free: 3},"
                                  " c: {center: dc, rack: r, holds: 1, free: 4},"
                                  " d: {center: dc, rack: r, holds: 0, free: 5}}");
}

static void shards_take_slots_and_tiered_volumes_do_not(void **state)
{
    json_auto_t *directory =
        json_make("{Topology: {DataCenters: [{Id: dc, Racks: [{Id: r, DataNodes:"
                  " [{Url: a, Max: 2, EcShards: 14}, {Url: b, Max: 1, Volumes: 1}]}]}]}}");
    json_auto_t *volumes = json_make(
        "{Volumes: {DataCenters: {dc: {r: {a: null, b: [{Id: 1, RemoteStorageName: s3}]}}}}}");
    CLEANUP(topology_free) struct topology topology = { 0 };
    assert_true(topology_read(directory, volumes, &topology));
    assert_int_equal(integer_at(topology.servers, "a", "free"), 0);
    assert_int_equal(integer_at(topology.servers, "b", "free"), 1);
}

static void a_copy_goes_only_where_its_replication_allows(void **state)
{
    TOPOLOGY(widowed, "{r: {a: [" IN_RACK(1) "]}, s: {b: null, c: null}}");
    assert_int_equal(widowed.lacking, 1);
    assert_false(widowed.can_repair);

    TOPOLOGY(pair, "{r: {a: [" IN_RACK(1) "], b: [" IN_RACK(1) "]}, s: {c: null, d: null}}");
    assert_false(topology_can_empty(&pair, "a"));
    assert_true(topology_can_empty(&pair, "c"));

    TOPOLOGY(spread, "{r: {a: [" ACROSS(1) "], b: null}, s: {c: [" ACROSS(1) "]}}");
    assert_true(topology_can_empty(&spread, "a"));
    assert_false(topology_can_empty(&spread, "c"));
    json_put(spread.servers, json_integer(0), "b", "free");
    assert_false(topology_can_empty(&spread, "a"));
}

static void a_copy_prefers_a_node_of_its_own(void **state)
{
    TOPOLOGY(topology,
             "{r: {a: [" IN_RACK(1) "], b: [" IN_RACK(1) "], c: null, d: [" ALONE(2) "]}}");
    const json_t *volume = json_at(topology.volumes, "1");
    assert_string_equal(topology_place(&topology, volume, "a"), "c");
    json_auto_t *nodes = json_make("{a: x, b: x, c: x, d: z}");
    each_field(address, node, nodes)
        json_put(topology.servers, json_share(node), address, "node");
    assert_string_equal(topology_place(&topology, volume, "a"), "d");
    assert_string_equal(topology_crowded_copy(&topology, volume), "a");
    json_put(topology.servers, json_integer(0), "d", "free");
    assert_null(topology_crowded_copy(&topology, volume));
}

static void the_spare_copy_is_one_that_replication_can_do_without(void **state)
{
    TOPOLOGY(topology, "{s: {c: [" ACROSS(1) "]}, r: {a: [" ACROSS(1) "], b: [" ACROSS(1) "]}}");
    assert_string_equal(topology_spare_copy(&topology, json_at(topology.volumes, "1")), "a");
}

/* Each copy's writes and deletions at its last heartbeat, and now. */
static int64_t gap_of(const int a[4], const int b[4])
{
#define COUNTERS "{FileCount: %d, DeleteCount: %d}"
    json_auto_t *volume = json_make("{listed: {a: " COUNTERS ", b: " COUNTERS
                                    "}, own: {a: " COUNTERS ", b: " COUNTERS "}}",
                                    a[0], a[1], b[0], b[1], a[2], a[3], b[2], b[3]);
    return volume_gap(volume);
}

static void only_a_difference_that_traffic_cannot_explain_is_a_gap(void **state)
{
    assert_int_equal(gap_of((int[]){ 100, 0, 250, 40 }, (int[]){ 240, 35, 249, 41 }), 0);
    assert_int_equal(gap_of((int[]){ 100, 0, 250, 0 }, (int[]){ 11, 0, 11, 0 }), 89);
    assert_int_equal(gap_of((int[]){ 9, 2, 9, 2 }, (int[]){ 9, 0, 9, 0 }), 2);
    assert_int_equal(gap_of((int[]){ 9, 2, 9, 2 }, (int[]){ 7, 0, 7, 0 }), 0); /* vacuumed */
    assert_int_equal(gap_of((int[]){ 9, 2, 9, 2 }, (int[]){ 0, 0, 9, 2 }), 0); /* just copied */

    json_auto_t *as_many =
        json_make("{listed: {a: {FileCount: 2}, b: {FileCount: 2}},"
                  " own: {a: {FileCount: 2, Size: 70}, b: {FileCount: 2, Size: 90}}}");
    assert_int_equal(volume_gap(as_many), 1);
}

static void shards_count_as_last_copies(void **state)
{
    json_auto_t *both = json_make(
        "{Topology: {DataCenters: [{Id: dc, Racks: [{Id: r, DataNodes: [{Url: a, EcShards: 4}, {Url: late}]}]}]},"
        " Volumes: {DataCenters: {dc: {r: {a: null}}}}}");
    CLEANUP(topology_free) struct topology topology = { 0 };
    assert_true(topology_read(both, both, &topology));
    assert_json(topology.servers,
                "{a: {center: dc, rack: r, holds: 4, free: 0, shards: 4, lastCopy: true}}");
}

static void other_replies_are_no_topology(void **state)
{
    json_auto_t *error = json_make("{error: no}"),
                *empty = json_make("{Topology: {DataCenters: null}, Volumes: {DataCenters: {}}}"),
                *odd = json_make(
                    "{Topology: {DataCenters: [1, {Racks: [{Id: r, DataNodes: [{}]}]}]}}");
    CLEANUP(topology_free) struct topology topology = { 0 };
    assert_false(topology_read(NULL, NULL, &topology));
    assert_false(topology_read(empty, error, &topology));
    assert_false(topology_read(error, empty, &topology));
    assert_true(topology_read(odd, empty, &topology));
    assert_json(topology.servers, "{}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replication_is_three_small_digits),
        cmocka_unit_test(copies_need_their_own_kind_of_place),
        cmocka_unit_test(copies_are_counted),
        cmocka_unit_test(shards_take_slots_and_tiered_volumes_do_not),
        cmocka_unit_test(a_copy_goes_only_where_its_replication_allows),
        cmocka_unit_test(a_copy_prefers_a_node_of_its_own),
        cmocka_unit_test(the_spare_copy_is_one_that_replication_can_do_without),
        cmocka_unit_test(only_a_difference_that_traffic_cannot_explain_is_a_gap),
        cmocka_unit_test(shards_count_as_last_copies),
        cmocka_unit_test(other_replies_are_no_topology),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
