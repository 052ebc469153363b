/* SeaweedFS in situations that the seeded test reaches only by luck. */
#include "tests/unit/pipeline/world.h"
#include "tests/unit/unit.h"

static struct world *with_volumes(void)
{
    struct world *w = world_new(&seaweedfs_model, 1);
    world_settle(w);
    world_run(w, 2 * MINUTES);
    return w;
}

static void lose_copies(struct world *w)
{
    json_t *held = json_at(disk_of(w, stored(w, KIND_POD, "db-volume-0")), "volumes");
    assert_true(json_object_size(held) > 0);
    json_object_clear(held);
}

static void assert_recovers(struct world *w)
{
    world_settle(w);
    assert_true(seaweedfs_model.can_lose_disk(w));
    assert_null(json_at(world_status(w), "operation"));
}

static void a_shrink_lets_lost_copies_be_made_again(void **state)
{
    struct world *w = with_volumes();
    lose_copies(w);
    world_edit(w, json_make("{components: {volume: {replicas: 2}}}"));
    assert_recovers(w);
    assert_null(stored(w, KIND_POD, "db-volume-2"));
    world_free(w);
}

static void so_does_any_other_work_that_waits_for_health(void **state)
{
    static const char *const requests[] = { "Restart", "RotateCA" };
    static const char *const edits[] = {
        "{\"version\": \"4.18\"}",
        "{\"podAnnotations\": {\"edit\": \"1\"}}",
        "{\"components\": {\"master\": {\"replicas\": 5}}}",
    };
    for (size_t i = 0; i < ARRAY_LEN(requests) + ARRAY_LEN(edits); i++) {
        for (millis delay = 0; delay <= 4 * SECONDS; delay += 4 * SECONDS) {
            struct world *w = with_volumes();
            if (i < ARRAY_LEN(requests))
                world_request(w, requests[i], NULL);
            else
                world_edit(w, json_parse(span_of(edits[i - ARRAY_LEN(requests)]), NULL));
            world_run(w, delay);
            lose_copies(w);
            assert_recovers(w);
            world_free(w);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shrink_lets_lost_copies_be_made_again),
        cmocka_unit_test(so_does_any_other_work_that_waits_for_health),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
