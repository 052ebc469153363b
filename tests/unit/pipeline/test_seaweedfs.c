/* SeaweedFS in situations that the seeded test reaches only by luck. */
#include "tests/unit/pipeline/world.h"
#include "tests/unit/unit.h"

static void a_shrink_lets_a_lost_copy_be_made_again_first(void **state)
{
    struct world *w = world_new(&seaweedfs_model, 1);
    world_settle(w);
    world_run(w, 2 * MINUTES);
    json_t *held = json_at(disk_of(w, stored(w, KIND_POD, "db-volume-0")), "volumes");
    assert_true(json_object_size(held) > 0);
    json_object_clear(held);

    world_edit(w, json_make("{components: {volume: {replicas: 2}}}"));
    world_settle(w);
    assert_null(stored(w, KIND_POD, "db-volume-2"));
    assert_true(seaweedfs_model.can_lose_disk(w));
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shrink_lets_a_lost_copy_be_made_again_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
