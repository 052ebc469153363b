/* An identity that is older than its cluster, as a restore or an edit leaves it. */
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static json_t *copy_identity(const struct world *w)
{
    return json_deep_copy(json_at(stored(w, KIND_SECRET, "db-identity"), "data"));
}

static void put_identity(struct world *w, const json_t *data)
{
    json_t *identity = stored(w, KIND_SECRET, "db-identity");
    json_put(identity, json_deep_copy(data), "data");
    store_touch(w, KIND_SECRET, identity);
}

static void assert_nothing_deleted(const struct world *w)
{
    each_element(write, w->writes)
        if (starts_with(json_string_value(write), "DELETE") &&
            !contains(json_string_value(write), " Job "))
            fail_msg("%s", json_string_value(write));
}

/* The uid of each pod and claim, by name. A StatefulSet deletes pods without a write of ours. */
static json_t *pods_and_claims(const struct world *w)
{
    json_t *uids = json_object();
    for (int kind = KIND_POD; kind <= KIND_CLAIM; kind++)
        each_field(name, object, w->stored[kind])
            if (!equal(string_at(object, "metadata", "labels", LABEL_COMPONENT), "job"))
                json_object_set(uids, name, json_at(object, "metadata", "uid"));
    return uids;
}

static void assert_left_alone(struct world *w)
{
    json_auto_t *before = pods_and_claims(w);
    json_array_clear(w->writes);
    world_run(w, 20 * SECONDS);
    world_settle(w);
    json_auto_t *after = pods_and_claims(w);
    assert_nothing_deleted(w);
    if (!json_equal(before, after))
        world_fail(w, "a pod or a claim has come or gone");
}

static void scale(struct world *w, int replicas)
{
    world_edit(w, json_make("{components: {%s: {replicas: %d}}}", w->model->scalable->component,
                            replicas));
    world_settle(w);
}

static void members_that_it_lacks_are_taken_in(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        world_settle(w);
        json_auto_t *older = copy_identity(w);
        scale(w, (*model)->scalable->most);
        put_identity(w, older);
        assert_left_alone(w);
        assert_true(json_has_string(w->warnings, "RecordMended"));
        world_free(w);
    }
}

/* The world fails if a disk goes that the database needs. */
static void members_that_it_lacks_are_drained_if_unwanted(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    json_auto_t *older = copy_identity(w);
    scale(w, 5);
    put_identity(w, older);
    scale(w, 3);
    assert_int_equal(json_object_size(w->stored[KIND_CLAIM]), 3);
    world_free(w);
}

static void a_member_that_it_calls_drained_stays(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        world_settle(w);
        for (size_t from_end = 1; from_end <= 2; from_end++) {
            json_t *record = world_record(w);
            json_t *members =
                json_at(record, "components", (*model)->scalable->component, "members");
            json_object_update_new(json_array_get(members, json_array_size(members) - from_end),
                                   json_make("{state: Drained, move: 1}"));
            world_put_record(w, record);
            assert_left_alone(w);
        }
        world_free(w);
    }
}

static void edit_last_member(struct world *w, const char *component, json_t *fields)
{
    json_t *record = world_record(w);
    json_t *members = json_at(record, "components", component, "members");
    json_put(fields, json_integer(1), "move");
    json_object_update_new(json_array_get(members, json_array_size(members) - 1), fields);
    world_put_record(w, record);
}

static void a_master_that_it_calls_drained_keeps_its_disk_without_a_pod(void **state)
{
    for (int asleep = 0; asleep <= 1; asleep++) {
        struct world *w = world_new(&seaweedfs_model, 1);
        world_settle(w);
        world_edit(w, json_make("{hibernate: %p}", json_boolean(asleep)));
        world_settle(w);
        if (!asleep)
            store_remove(w, KIND_POD, stored(w, KIND_POD, "db-master-2"));
        json_array_clear(w->writes);
        edit_last_member(w, "master", json_make("{state: Drained}"));
        world_run_worker(w, 20 * SECONDS);
        world_settle(w);
        assert_nothing_deleted(w);
        world_free(w);
    }
}

static void a_drain_or_an_eviction_that_is_long_past_is_not_repeated(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    edit_last_member(w, "member", json_make("{state: Draining}"));
    assert_left_alone(w);
    edit_last_member(w, "member", json_make("{state: Evicting, requested: true, claim: earlier}"));
    assert_left_alone(w);
    world_free(w);
}

static void a_record_that_drover_could_not_have_written_stalls_and_names_the_field(void **state)
{
    const struct {
        const struct model *model;
        const char *patch, *complaint;
    } cases[] = {
        { &seaweedfs_model, "{components: {s3: {members: [{ordinal: 0, state: Joining}]}}}",
          "record.components.s3.members[0].state: " },
        { &seaweedfs_model, "{components: {filer: {members: [{ordinal: 0, state: Evicting}]}}}",
          "record.components.filer.members[0].state: " },
        { &etcd_model, "{components: {member: {members: [{ordinal: 0, state: Resting}]}}}",
          "record.components.member.members[0].state: " },
        { &etcd_model, "{components: {member: {members: [{ordinal: 1}, {ordinal: 1}]}}}",
          "record.components.member.members[1].ordinal: " },
        { &etcd_model, "{version: soon}", "record.version: " },
        { &cockroachdb_model, "{components: null}", "record.components: " },
        { &cockroachdb_model, "{components: {node: {members: []}}}",
          "record.components.node.members: " },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct world *w = world_new(cases[i].model, 1);
        world_settle(w);
        json_t *sound = world_record(w), *damaged = world_record(w);
        json_auto_t *patch = json_make(cases[i].patch, NULL);
        merge_patch(damaged, patch);
        world_put_record(w, damaged);
        world_run(w, 20 * SECONDS);
        const json_t *stall = world_condition(w, "Stalled");
        assert_string_equal(string_at(stall, "reason"), "IdentityDamaged");
        if (!contains(string_at(stall, "message"), cases[i].complaint))
            fail_msg("%s", string_at(stall, "message"));
        world_put_record(w, sound);
        assert_left_alone(w);
        assert_nothing_deleted(w);
        world_free(w);
    }
}

static void no_pod_returns_on_its_older_version(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        world_settle(w);
        json_auto_t *older = copy_identity(w);
        world_edit(w, json_make("{version: %s}", (*model)->versions[1]));
        world_settle(w);
        put_identity(w, older);
        world_restart_worker(w);
        assert_left_alone(w);
        each_field(name, set, w->stored[KIND_STATEFULSET])
            assert_contains(string_at(main_container(json_at(set, "spec", "template")), "image"),
                            (*model)->versions[1]);
        world_free(w);
    }
}

static void an_older_spec_with_it_is_a_downgrade_and_refused(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    json_auto_t *older = copy_identity(w);
    world_edit(w, json_make("{version: 3.6.11}"));
    world_settle(w);
    json_array_clear(w->writes);
    put_identity(w, older);
    world_edit(w, json_make("{version: 3.5.32}"));
    world_run(w, 2 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "UpgradeRefused");
    assert_false(json_has_string(w->writes, "PATCH StatefulSet db-member"));
    assert_nothing_deleted(w);
    world_free(w);
}

static void one_from_hibernation_stops_nothing(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    world_edit(w, json_make("{hibernate: true}"));
    world_settle(w);
    json_auto_t *older = copy_identity(w);
    world_edit(w, json_make("{hibernate: false}"));
    world_settle(w);
    put_identity(w, older);
    assert_left_alone(w);
    assert_false(json_has_string(w->writes, "PATCH StatefulSet db-member"));
    world_free(w);
}

static void one_from_before_a_safety_revision_reopens_nothing(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    json_t *record = world_record(w);
    json_put(record, json_integer(1), "revision");
    world_put_record(w, record);
    assert_left_alone(w);
    assert_false(json_has_string(w->writes, "PATCH StatefulSet db-member"));
    world_free(w);
}

static void one_from_before_a_rotation_stalls(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    json_auto_t *older = copy_identity(w);
    world_request(w, "RotateCA", NULL);
    world_settle(w);
    json_auto_t *newest = copy_identity(w);
    json_array_clear(w->writes);
    put_identity(w, older);
    world_run(w, 2 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "RecordMismatch");
    each_element(write, w->writes)
        assert_true(starts_with(json_string_value(write), "PUT "));
    put_identity(w, newest);
    assert_left_alone(w);
    world_free(w);
}

/* As a backup tool leaves the disks and their identity: without pods. */
static struct world *restored(const struct model *model, const char *home)
{
    struct world *w = world_new(model, 1);
    w->environment.settle_percent = 100; /* or a pod on a new claim has no time to start */
    world_settle(w);
    world_edit(w, json_make("{hibernate: true}"));
    world_settle(w);
    json_t *record = world_record(w);
    assert_string_equal(string_at(record, "facts", "home"), "shop");
    json_put(record, json_string(home), "facts", "home");
    each_field(name, component, json_at(record, "components"))
        each_element(member, json_at(component, "members"))
            json_put(member, json_at(member, "claim") ? json_string("another") : NULL, "claim");
    world_put_record(w, record);
    world_restart_worker(w);
    world_edit(w, json_make("{hibernate: null}"));
    json_array_clear(w->writes);
    return w;
}

static void one_from_another_namespace_starts_nothing(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = restored(*model, "elsewhere");
        for (int turn = 0; turn < 120; turn++) {
            world_run(w, 10 * SECONDS);
            each_field(name, pod, w->stored[KIND_POD])
                assert_false(pod_runs(pod));
        }
        assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "CopiedDisks");
        assert_string_equal(string_at(world_condition(w, "Available"), "status"), "False");
        assert_nothing_deleted(w);
        world_free(w);
    }
}

/* Only etcd can tell such a record's namespace, and has tests of that. */
static void one_of_0_1_0_is_at_home_on_new_claims(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        if (*model == &etcd_model)
            continue;
        struct world *w = restored(*model, NULL);
        world_settle(w);
        json_auto_t *record = world_record(w);
        assert_string_equal(string_at(record, "facts", "home"), "shop");
        assert_nothing_deleted(w);
        world_free(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_that_it_lacks_are_taken_in),
        cmocka_unit_test(members_that_it_lacks_are_drained_if_unwanted),
        cmocka_unit_test(a_member_that_it_calls_drained_stays),
        cmocka_unit_test(a_master_that_it_calls_drained_keeps_its_disk_without_a_pod),
        cmocka_unit_test(a_drain_or_an_eviction_that_is_long_past_is_not_repeated),
        cmocka_unit_test(a_record_that_drover_could_not_have_written_stalls_and_names_the_field),
        cmocka_unit_test(no_pod_returns_on_its_older_version),
        cmocka_unit_test(an_older_spec_with_it_is_a_downgrade_and_refused),
        cmocka_unit_test(one_from_hibernation_stops_nothing),
        cmocka_unit_test(one_from_before_a_safety_revision_reopens_nothing),
        cmocka_unit_test(one_from_before_a_rotation_stalls),
        cmocka_unit_test(one_from_another_namespace_starts_nothing),
        cmocka_unit_test(one_of_0_1_0_is_at_home_on_new_claims),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
