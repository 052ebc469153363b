/* etcd in situations that the seeded test reaches only by luck. */
#include "tests/unit/pipeline/world.h"
#include "tests/unit/unit.h"

static int64_t members_ever(const struct world *w)
{
    return integer_at(w->database, "next");
}

static void membership_changes_though_the_leader_misses_a_restarted_peer(void **state)
{
    static const char *const names[] = { "db-member-0", "db-member-1", "db-member-2" };
    for (size_t i = 0; i < ARRAY_LEN(names) * ARRAY_LEN(names); i++) {
        struct world *w = world_new(&etcd_model, 1);
        world_settle(w);
        world_request(w, "Restart", names[i / ARRAY_LEN(names)]);
        world_settle(w);
        world_request(w, "ReplaceMember", names[i % ARRAY_LEN(names)]);
        world_settle(w);
        assert_int_equal(members_ever(w), 4);
        world_request(w, "Restart", NULL);
        world_settle(w);
        world_edit(w, json_make("{components: {member: {replicas: 5}}}"));
        world_settle(w);
        assert_int_equal(members_ever(w), 6);
        world_free(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(membership_changes_though_the_leader_misses_a_restarted_peer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
