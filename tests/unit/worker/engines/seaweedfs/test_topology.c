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
    json_t *directory = keep(json_make("{Topology: {DataCenters: [{Id: dc, Racks: %p}]}}", listed));
    json_t *volumes = keep(json_make("{Volumes: {DataCenters: {dc: %p}}}", racks));
    struct topology topology;
    assert_true(topology_read(directory, volumes, &topology));
    return topology;
}

static struct server *server(const struct topology *topology, const char *address)
{
    each_link(found, topology->servers)
        if (equal(found->address, address))
            return found;
    fail_msg("no server is at %s", address);
    return NULL;
}

static void assert_server(const struct server *server, int holds, int free, bool has_last_copy)
{
    assert_string_equal(server->center, "dc");
    assert_string_equal(server->rack, "r");
    assert_int_equal(server->holds, holds);
    assert_int_equal(server->free, free);
    assert_int_equal(server->has_last_copy, has_last_copy);
}

#define TOPOLOGY(name, racks) struct topology name = topology_of(json_make(racks))
#define ALONE(id) "{Id: " #id ", ReplicaPlacement: {}}"
#define IN_RACK(id) "{Id: " #id ", ReplicaPlacement: {node: 1}}"
#define ACROSS(id) "{Id: " #id ", ReplicaPlacement: {rack: 1}}"

static void copies_are_counted(void **state)
{
    TOPOLOGY(topology, "{r: {a: [" IN_RACK(1) ", " IN_RACK(2) "], b: [" IN_RACK(1) ", " ALONE(
                           3) "], c: [" ALONE(3) "], d: null}}");
    assert_int_equal(topology.lacking, 1);
    assert_true(topology.can_repair);
    assert_int_equal(topology.server_count, 4);
    assert_int_equal(topology_volume(&topology, "3")->extra, 1);
    assert_null(topology_volume(&topology, "03"));
    assert_server(server(&topology, "a"), 2, 3, true);
    assert_server(server(&topology, "b"), 2, 3, false);
    assert_server(server(&topology, "c"), 1, 4, false);
    assert_server(server(&topology, "d"), 0, 5, false);
}

static void shards_take_slots_and_tiered_volumes_do_not(void **state)
{
    json_auto_t *directory =
        json_make("{Topology: {DataCenters: [{Id: dc, Racks: [{Id: r, DataNodes:"
                  " [{Url: a, Max: 2, EcShards: 14}, {Url: b, Max: 1, Volumes: 1}]}]}]}}");
    json_auto_t *volumes = json_make(
        "{Volumes: {DataCenters: {dc: {r: {a: null, b: [{Id: 1, RemoteStorageName: s3}]}}}}}");
    struct topology topology = { 0 };
    assert_true(topology_read(directory, volumes, &topology));
    assert_int_equal(server(&topology, "a")->free, 0);
    assert_int_equal(server(&topology, "b")->free, 1);
}

static void a_copy_goes_only_where_its_replication_allows(void **state)
{
    TOPOLOGY(widowed, "{r: {a: [" IN_RACK(1) "]}, s: {b: null, c: null}}");
    assert_int_equal(widowed.lacking, 1);
    assert_false(widowed.can_repair);

    TOPOLOGY(pair, "{r: {a: [" IN_RACK(1) "], b: [" IN_RACK(1) "]}, s: {c: null, d: null}}");
    assert_false(topology_can_empty(&pair, server(&pair, "a")));
    assert_true(topology_can_empty(&pair, server(&pair, "c")));

    TOPOLOGY(spread, "{r: {a: [" ACROSS(1) "], b: null}, s: {c: [" ACROSS(1) "]}}");
    assert_true(topology_can_empty(&spread, server(&spread, "a")));
    assert_false(topology_can_empty(&spread, server(&spread, "c")));
    server(&spread, "b")->free = 0;
    assert_false(topology_can_empty(&spread, server(&spread, "a")));
}

static void a_copy_prefers_a_node_of_its_own(void **state)
{
    TOPOLOGY(topology,
             "{r: {a: [" IN_RACK(1) "], b: [" IN_RACK(1) "], c: null, d: [" ALONE(2) "]}}");
    const struct volume *volume = topology_volume(&topology, "1");
    assert_string_equal(topology_place(&topology, volume, server(&topology, "a"))->address, "c");
    json_auto_t *nodes = json_make("{a: x, b: x, c: x, d: z}");
    each_field(address, node, nodes)
        server(&topology, address)->node = json_string_value(node);
    assert_string_equal(topology_place(&topology, volume, server(&topology, "a"))->address, "d");
    assert_string_equal(crowded_copy(&topology, volume)->address, "a");
    server(&topology, "d")->free = 0;
    assert_null(crowded_copy(&topology, volume));
}

static void the_spare_copy_is_one_that_replication_can_do_without(void **state)
{
    TOPOLOGY(topology, "{s: {c: [" ACROSS(1) "]}, r: {a: [" ACROSS(1) "], b: [" ACROSS(1) "]}}");
    assert_string_equal(spare_copy(topology_volume(&topology, "1"))->address, "a");
}

static void add_own(struct topology *topology, const char *address, json_t *status)
{
    struct inventory own;
    assert_true(inventory_read(keep(status), &own));
    topology_add_own(topology, server(topology, address), own);
}

/* Each copy's writes and deletions at its last heartbeat, then those and its size now. */
static int64_t gap_of(const int a[5], const int b[5])
{
#define LISTED "[{Id: 1, FileCount: %d, DeleteCount: %d}]"
#define OWN "{Volumes: [{Id: 1, FileCount: %d, DeleteCount: %d, Size: %d}]}"
    struct topology topology =
        topology_of(json_make("{r: {a: " LISTED ", b: " LISTED "}}", a[0], a[1], b[0], b[1]));
    add_own(&topology, "a", json_make(OWN, a[2], a[3], a[4]));
    add_own(&topology, "b", json_make(OWN, b[2], b[3], b[4]));
    return volume_gap(topology.volumes);
}

static void only_a_difference_that_traffic_cannot_explain_is_a_gap(void **state)
{
    assert_int_equal(gap_of((int[5]){ 100, 0, 250, 40 }, (int[5]){ 240, 35, 249, 41 }), 0);
    assert_int_equal(gap_of((int[5]){ 100, 0, 250, 0 }, (int[5]){ 11, 0, 11, 0 }), 89);
    assert_int_equal(gap_of((int[5]){ 9, 2, 9, 2 }, (int[5]){ 9, 0, 9, 0 }), 2);
    assert_int_equal(gap_of((int[5]){ 9, 2, 9, 2 }, (int[5]){ 7, 0, 7, 0 }), 0); /* vacuumed */
    assert_int_equal(gap_of((int[5]){ 9, 2, 9, 2 }, (int[5]){ 0, 0, 9, 2 }), 0); /* just copied */
    assert_int_equal(gap_of((int[5]){ 2, 0, 2, 0, 70 }, (int[5]){ 2, 0, 2, 0, 90 }), 1);
}

static void shards_count_as_last_copies(void **state)
{
    json_auto_t *both = json_make(
        "{Topology: {DataCenters: [{Id: dc, Racks: [{Id: r, DataNodes: [{Url: a, EcShards: 4}, {Url: late}]}]}]},"
        " Volumes: {DataCenters: {dc: {r: {a: null}}}}}");
    struct topology topology = { 0 };
    assert_true(topology_read(both, both, &topology));
    assert_int_equal(topology.server_count, 1);
    assert_int_equal(topology.servers->shards, 4);
    assert_server(server(&topology, "a"), 4, -1, true);
}

static void other_replies_are_no_topology(void **state)
{
    json_auto_t *error = json_make("{error: no}"),
                *empty = json_make("{Topology: {DataCenters: null}, Volumes: {DataCenters: {}}}"),
                *odd = json_make(
                    "{Topology: {DataCenters: [1, {Racks: [{Id: r, DataNodes: [{}]}]}]}}");
    struct topology topology = { 0 };
    assert_false(topology_read(NULL, NULL, &topology));
    assert_false(topology_read(empty, error, &topology));
    assert_false(topology_read(error, empty, &topology));
    assert_true(topology_read(odd, empty, &topology));
    assert_null(topology.servers);
    assert_null(topology_volume(&topology, "1"));
}

static int free_scratch(void **state)
{
    scratch_free();
    return 0;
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
    return cmocka_run_group_tests(tests, NULL, free_scratch);
}
