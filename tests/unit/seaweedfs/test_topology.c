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

static void copies_are_counted(void **state)
{
    json_auto_t *directory = json_make(
        "{Topology: {Free: 3, DataCenters: [{Id: dc, Racks: [{Id: r, DataNodes: ["
        " {Url: a, Volumes: 3}, {Url: b, Volumes: 2}, {Url: c}, {Url: d, EcShards: 4}, {Url: late}]}]}]}}");
    json_auto_t *volumes =
        json_make("{Volumes: {DataCenters: {dc: {r: {c: null, d: null,"
                  " a: [{Id: 1, ReplicaPlacement: {node: 1}}, {Id: 2, ReplicaPlacement: {node: 1}},"
                  "     {Id: 3, ReplicaPlacement: {}}],"
                  " b: [{Id: 1, ReplicaPlacement: {node: 1}}, {Id: 3, ReplicaPlacement: {}}]}}}}}");
    CLEANUP(topology_free) struct topology topology = { 0 };
    assert_true(topology_read(directory, volumes, &topology));
    assert_int_equal(topology.volumes, 3);
    assert_int_equal(topology.lacking, 1);
    assert_int_equal(topology.surplus, 1);
    assert_true(topology.has_free_slot);
    assert_json(topology.layout, "{dc: {r: 4}}");
    assert_json(topology.servers, "{a: {center: dc, rack: r, holds: 3, lastCopy: true},"
                                  " b: {center: dc, rack: r, holds: 2, lastCopy: false},"
                                  " c: {center: dc, rack: r, holds: 0, lastCopy: false},"
                                  " d: {center: dc, rack: r, holds: 4, lastCopy: true}}");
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
        cmocka_unit_test(other_replies_are_no_topology),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
