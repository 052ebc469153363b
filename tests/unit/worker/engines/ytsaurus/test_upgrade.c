/* A major upgrade of YTsaurus that is interrupted in each of its stretches. */
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

#define OLD "25.1.1"
#define NEW "25.2.1"
#define CONTROLLER_OFF "//sys/@disable_bundle_controller"

/* The administrator has paused the bundle controller, and must find it so afterwards. */
static struct world *upgrade_until(const char *phase)
{
    struct world *w = world_new(&ytsaurus_model, 1);
    world_settle(w);
    json_put(w->database, json_true(), "flags", CONTROLLER_OFF);
    world_edit(w, json_make("{version: %s}", NEW));
    millis deadline = w->now.boot + 10 * MINUTES;
    while (!equal(string_at(world_status(w), "operation", "phase"), phase)) {
        if (w->now.boot > deadline)
            world_fail(w, "phase %s never comes", phase);
        world_run(w, 1 * SECONDS);
    }
    return w;
}

static void assert_serves(struct world *w, const char *version)
{
    world_settle(w);
    assert_string_equal(string_at(world_status(w), "version"), version);
    assert_int_equal(integer_at(w->database, "reign"), version[3] - '0');
    assert_json(json_at(w->database, "cells"), "{default: true, sys: true}");
    assert_true(true_at(w->database, "flags", CONTROLLER_OFF));
    assert_false(true_at(w->database, "flags", "//sys/@config/enable_safe_mode"));
    world_free(w);
}

static void reverting_undoes_it_until_the_masters_run(void **state)
{
    static const char *const phases[] = { "try-image", "write-snapshots", "start-masters" };
    for (size_t i = 0; i < ARRAY_LEN(phases); i++) {
        struct world *w = upgrade_until(phases[i]);
        world_edit(w, json_make("{version: %s}", OLD));
        assert_serves(w, OLD);
    }
}

static void reverting_later_is_refused(void **state)
{
    struct world *w = upgrade_until("leave-read-only");
    world_edit(w, json_make("{version: %s}", OLD));
    world_run(w, 3 * MINUTES);
    assert_contains(string_at(world_condition(w, "Stalled"), "message"), "cannot be downgraded");
    world_edit(w, json_make("{version: %s}", NEW));
    assert_serves(w, NEW);
}

static void a_namesake_finishes_it(void **state)
{
    static const char *const phases[] = { "stop-all", "start-masters", "start-all" };
    for (size_t i = 0; i < ARRAY_LEN(phases); i++) {
        struct world *w = upgrade_until(phases[i]);
        world_recreate_resource(w);
        assert_serves(w, NEW);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reverting_undoes_it_until_the_masters_run),
        cmocka_unit_test(reverting_later_is_refused),
        cmocka_unit_test(a_namesake_finishes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
