/* What a pass does, and refuses to do, in situations that are hard to arrange for real. */
#include "drover/encoding.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"
#include "worker/cache/child.h"

static int settled_etcd(void **state)
{
    struct world *w = *state = world_new(&etcd_model, 1);
    world_settle(w);
    json_array_clear(w->writes);
    return 0;
}

static json_t *writes_but_status(const struct world *w)
{
    json_t *writes = json_array();
    each_element(write, w->writes)
        if (!starts_with(json_string_value(write), "PUT "))
            json_array_append(writes, write);
    return writes;
}

#define assert_writes(w, ...)                                                                      \
    do {                                                                                           \
        json_auto_t *writes = writes_but_status(w);                                                \
        assert_json(writes, __VA_ARGS__);                                                          \
    } while (0)

static void assert_stalled(const struct world *w, const char *reason)
{
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), reason);
}

static void creates_children_in_order_with_one_write_each(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    json_auto_t *creations = json_array();
    each_element(write, w->writes)
        if (starts_with(json_string_value(write), "POST "))
            json_array_append(creations, write);
    /* Those of one stage are sent together, and arrive in any order. */
    json_auto_t *stages = json_make(
        "[[POST Secret db-identity],"
        " [POST Service db-member-peer, POST Secret db-server-tls,"
        "  POST Secret db-peer-tls, POST ConfigMap db-member],"
        " [POST StatefulSet db-member, POST Service db, POST PodDisruptionBudget db-member],"
        " [POST Secret db-client]]");
    size_t next = 0;
    each_element(stage, stages) {
        each_element(write, stage) {
            assert_true(json_has_string(creations, json_string_value(write)));
            assert_true(
                json_has_string(stage, json_string_value(json_array_get(creations, next++))));
        }
    }
    assert_int_equal(next, json_array_size(creations));
    world_free(w);
}

static void switches_to_existing_for_good(void **state)
{
    const json_t *config = json_at(stored(*state, KIND_CONFIG_MAP, "db-member"), "data");
    assert_string_equal(string_at(config, "ETCD_INITIAL_CLUSTER_STATE"), "existing");
}

static void restores_a_deleted_identity_from_memory(void **state)
{
    struct world *w = *state;
    json_auto_t *before = json_share(json_at(stored(w, KIND_SECRET, "db-identity"), "data"));
    store_delete(w, KIND_SECRET, stored(w, KIND_SECRET, "db-identity"));
    world_settle(w);
    assert_true(json_equal(before, json_at(stored(w, KIND_SECRET, "db-identity"), "data")));
    assert_writes(w, "[POST Secret db-identity]");
}

static void never_makes_a_new_identity_over_old_disks(void **state)
{
    struct world *w = *state;
    store_delete(w, KIND_SECRET, stored(w, KIND_SECRET, "db-identity"));
    world_restart_worker(w);
    world_run(w, 1 * MINUTES);
    assert_stalled(w, "IdentityLost");
    assert_writes(w, "[]");
}

static void edit_record(struct world *w, json_t *patch)
{
    json_t *identity = stored(w, KIND_SECRET, "db-identity");
    auto_buffer text = { 0 };
    assert_true(base64_decode(span_of(string_at(identity, "data", "record")), &text));
    json_auto_t *record = json_parse(buffer_span(&text), NULL);
    json_object_update_new(record, patch);
    auto_free char *edited = json_text(record);
    auto_free char *encoded = base64_encode(span_of(edited));
    json_put(identity, json_string(encoded), "data", "record");
    store_touch(w, KIND_SECRET, identity);
}

static void leaves_a_newer_record_alone(void **state)
{
    struct world *w = *state;
    edit_record(w, json_make("{revision: 99}"));
    store_delete(w, KIND_CONFIG_MAP, stored(w, KIND_CONFIG_MAP, "db-member"));
    world_run(w, 1 * MINUTES);
    assert_stalled(w, "NewerDrover");
    assert_writes(w, "[]");
}

static void leaves_a_newer_journal_alone(void **state)
{
    struct world *w = *state;
    json_t *resource = stored(w, KIND_RESOURCE, "db");
    json_put(resource, json_make("{format: 99, unheardOf: true}"), "status", "operation");
    world_edit(w, json_make("{components: {member: {replicas: 1}}}"));
    world_run(w, 1 * MINUTES);
    assert_stalled(w, "NewerDrover");
    assert_json(json_at(world_status(w), "operation"), "{format: 99, unheardOf: true}");
    assert_writes(w, "[]");
}

static void does_not_attach_to_another_engines_data(void **state)
{
    struct world *w = *state;
    edit_record(w, json_make("{engine: other}"));
    world_run(w, 1 * MINUTES);
    assert_stalled(w, "NameConflict");
    assert_writes(w, "[]");
}

static void does_not_mount_a_foreign_claim(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    store_create(w, KIND_CLAIM, json_make("{metadata: {name: etcd-data-db-member-1}}"));
    json_array_clear(w->lagging[KIND_CLAIM]); /* it has no label for a watch to select */
    world_run(w, 1 * MINUTES);
    assert_stalled(w, "NameConflict");
    assert_null(stored(w, KIND_STATEFULSET, "db-member"));
    world_free(w);
}

static void paused_cluster_gets_no_operation(void **state)
{
    struct world *w = *state;
    world_edit(w,
               json_make("{paused: true, version: 3.6.11, components: {member: {replicas: 1}}}"));
    world_request(w, "Restart", NULL);
    world_run(w, 5 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Ready"), "reason"), "Paused");
    assert_null(json_at(world_status(w), "operation"));
    assert_writes(w, "[]");
}

static void bad_image_stops_at_the_first_member_and_keeps_its_disk(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{image: missing}"));
    world_run(w, 30 * MINUTES);
    assert_writes(
        w, "[PATCH Secret db-identity, PATCH StatefulSet db-member, DELETE Pod db-member-2]");
    assert_contains(string_at(world_status(w), "waitingFor"), "cannot pull image missing:v3.5.32");
}

static void status_shows_how_far_an_upgrade_has_come(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{version: 3.6.11, image: missing}"));
    world_run(w, 5 * MINUTES);
    assert_json(json_at(world_status(w), "progress"),
                "{phases: [adopt, roll], pods: 3, podsDone: 0}");

    world_edit(w, json_make("{image: null}"));
    json_int_t most = 0;
    for (int i = 0; i < 3000 && json_at(world_status(w), "operation"); i++) {
        json_int_t done = integer_at(world_status(w), "progress", "podsDone");
        assert_true(done >= most || !json_at(world_status(w), "progress", "pods"));
        most = MAX(most, done);
        world_run(w, 100);
    }
    assert_true(most >= 2);
    world_settle(w);
    assert_null(json_at(world_status(w), "progress"));
}

static void reverting_an_upgrade_rolls_it_back(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{version: 3.6.11, image: missing}"));
    world_run(w, 5 * MINUTES);
    world_edit(w, json_make("{version: 3.5.32, image: null}"));
    world_settle(w);
    assert_string_equal(string_at(world_status(w), "version"), "3.5.32");
    each_element(write, w->writes)
        assert_false(starts_with(json_string_value(write), "DELETE") &&
                     !ends_with(json_string_value(write), "Pod db-member-2"));
}

static void sick_member_restarts_first(void **state)
{
    struct world *w = *state;
    json_t *pod = stored(w, KIND_POD, "db-member-1");
    json_put((json_t *)main_container(pod), json_string("missing"), "image");
    world_run(w, 10 * SECONDS);
    world_edit(w, json_make("{podAnnotations: {a: b}}"));
    world_settle(w);
    assert_writes(
        w,
        "[PATCH StatefulSet db-member, DELETE Pod db-member-1, DELETE Pod db-member-2, DELETE Pod db-member-0]");
}

static void does_not_race_a_controller_that_fights_it(void **state)
{
    struct world *w = *state;
    json_t *config = stored(w, KIND_CONFIG_MAP, "db-member");
    for (int second = 0; second < 20; second++) {
        json_put(config, json_string("theirs"), "data", "ETCD_INITIAL_CLUSTER");
        store_touch(w, KIND_CONFIG_MAP, config);
        world_run(w, 1 * SECONDS);
    }
    assert_writes(
        w, "[PATCH ConfigMap db-member, PATCH ConfigMap db-member, PATCH ConfigMap db-member]");
    assert_string_equal(string_at(world_condition(w, "Ready"), "reason"), "Contested");
    world_settle(w);
}

static void keeps_the_domain_that_its_members_know(void **state)
{
    struct world *w = *state;
    w->environment.cluster_domain = "other.example";
    world_restart_worker(w);
    world_run(w, 1 * MINUTES);
    assert_writes(w, "[]");
}

static char *secret_field(const struct world *w, const char *name, const char *key)
{
    return xstrdup(string_at(stored(w, KIND_SECRET, name), "data", key));
}

static void skip_days(struct world *w, int days)
{
    w->now.boot += days * DAYS;
    w->now.unix_time += days * DAYS;
    world_settle(w);
}

static void renews_at_two_thirds_and_rotates_an_old_ca(void **state)
{
    struct world *w = *state;
    auto_free char *authority = secret_field(w, "db-client", "ca.crt");
    skip_days(w, 243);
    assert_writes(w, "[]");
    skip_days(w, 1);
    assert_writes(w,
                  "[PATCH Secret db-server-tls, PATCH Secret db-peer-tls, PATCH Secret db-client]");
    skip_days(w, 2180);
    assert_string_equal(string_at(stored(w, KIND_SECRET, "db-client"), "data", "ca.crt"),
                        authority);
    skip_days(w, 10);
    assert_string_not_equal(string_at(stored(w, KIND_SECRET, "db-client"), "data", "ca.crt"),
                            authority);
}

static void liveness_spares_joiners_and_survivors(void **state)
{
    const json_t *etcd = main_container(stored(*state, KIND_POD, "db-member-0"));
    const json_t *startup = json_at(etcd, "startupProbe");
    assert_true(integer_at(startup, "periodSeconds") * integer_at(startup, "failureThreshold") >=
                1800);
    assert_string_equal(string_at(etcd, "livenessProbe", "httpGet", "path"),
                        "/livez?exclude=serializable_read");
    assert_true(json_has_string(json_at(etcd, "args"),
                                "--experimental-peer-skip-client-san-verification=true"));
}

static void takes_back_a_member_that_cannot_be_admitted(void **state)
{
    struct world *w = *state;
    store_create(w, KIND_CLAIM, json_make("{metadata: {name: etcd-data-db-member-3}}"));
    world_edit(w, json_make("{components: {member: {replicas: 4}}}"));
    world_run(w, 1 * MINUTES);
    assert_stalled(w, "NameConflict");
    world_edit(w, json_make("{components: {member: {replicas: 3}}}"));
    world_settle(w);
    assert_non_null(stored(w, KIND_CLAIM, "etcd-data-db-member-3"));
}

static void deletion_spares_data_that_it_never_attached_to(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{deletionPolicy: Delete, tls: {mode: Disabled}}"));
    world_run(w, 10 * SECONDS);
    assert_stalled(w, "InvalidSpec");
    json_t *resource = stored(w, KIND_RESOURCE, "db");
    json_put(resource, json_string("2024-10-04T00:00:00Z"), "metadata", "deletionTimestamp");
    world_edit(w, json_object());
    world_run(w, 10 * SECONDS);
    assert_writes(w, "[PATCH DroverCluster db, PATCH DroverCluster db]");
    assert_null(json_at(resource, "metadata", "finalizers"));
}

static void damaged_record_stalls(void **state)
{
    struct world *w = *state;
    edit_record(w, json_make("{components: {member: {role: member}}}"));
    world_run(w, 1 * MINUTES);
    assert_stalled(w, "IdentityDamaged");
    assert_writes(w, "[]");
}

static void put_journal(struct world *w, const json_t *journal)
{
    json_t *whole =
        journal ? json_make("{format: 1, startTime: '2024-10-04T00:00:00.000000Z'}") : NULL;
    json_object_update(whole, (json_t *)journal);
    json_put(stored(w, KIND_RESOURCE, "db"), whole, "status", "operation");
    world_edit(w, json_object());
}

static void damaged_journal_changes_nothing(void **state)
{
    struct world *w = *state;
    json_auto_t *by_field =
        json_make("{from: {procedure: Upgrade, phase: roll, adopted: true},"
                  " procedure: {procedure: 7},"
                  " phase: {procedure: Restart},"
                  " replicas: {procedure: Resize, phase: stop, replicas: 5000}}");
    each_field(field, journal, by_field) {
        put_journal(w, journal);
        world_run(w, 1 * MINUTES);
        assert_stalled(w, "JournalDamaged");
        auto_free char *path = format("status.operation.%s", field);
        const char *message = string_at(world_condition(w, "Stalled"), "message");
        if (!starts_with(message, path))
            fail_msg("%s: %s", field, message);
        put_journal(w, NULL);
        world_settle(w);
        assert_writes(w, "[]");
    }
    json_auto_t *unasked = json_make("[{procedure: RecoverQuorum, phase: discard-others},"
                                     " {procedure: RecoverQuorum, phase: start-alone}]");
    each_element(journal, unasked) {
        put_journal(w, journal);
        world_settle(w);
        assert_writes(w, "[]");
    }
}

static void failing_sidecar_does_not_make_a_pod_expendable(void **state)
{
    const char *text =
        "{\"metadata\":{\"name\":\"p\",\"labels\":{\"app.kubernetes.io/name\":\"etcd\"}},"
        "\"status\":{\"phase\":\"Running\",\"containerStatuses\":["
        "{\"name\":\"agent\",\"state\":{\"terminated\":{\"exitCode\":1}}},"
        "{\"name\":\"etcd\",\"state\":{\"running\":{}}}]}}";
    struct child *pod = child_read(KIND_POD, span_of(text), "db", 0);
    assert_true(pod->pod.running);
    assert_string_equal(pod->pod.problem, "container agent exits with code 1");
    child_free(pod);
}

static void users_flags_stay_text(void **state)
{
    struct world *w = *state;
    world_edit(
        w,
        json_make(
            "{components: {member: {flags: {snapshot-count: '5', log-level: 'a=$(POD_NAME)'}}}}"));
    world_settle(w);
    const json_t *args = json_at(main_container(stored(w, KIND_POD, "db-member-0")), "args");
    assert_true(json_has_string(args, "--snapshot-count=5"));
    assert_false(json_has_string(args, "--snapshot-count=10000"));
    assert_true(json_has_string(args, "--log-level=a=$$(POD_NAME)"));
}

#define on_settled_etcd(test) cmocka_unit_test_setup_teardown(test, settled_etcd, end_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(creates_children_in_order_with_one_write_each),
        cmocka_unit_test(does_not_mount_a_foreign_claim),
        on_settled_etcd(switches_to_existing_for_good),
        on_settled_etcd(restores_a_deleted_identity_from_memory),
        on_settled_etcd(never_makes_a_new_identity_over_old_disks),
        on_settled_etcd(leaves_a_newer_record_alone),
        on_settled_etcd(leaves_a_newer_journal_alone),
        on_settled_etcd(does_not_attach_to_another_engines_data),
        on_settled_etcd(paused_cluster_gets_no_operation),
        on_settled_etcd(bad_image_stops_at_the_first_member_and_keeps_its_disk),
        on_settled_etcd(status_shows_how_far_an_upgrade_has_come),
        on_settled_etcd(reverting_an_upgrade_rolls_it_back),
        on_settled_etcd(sick_member_restarts_first),
        on_settled_etcd(renews_at_two_thirds_and_rotates_an_old_ca),
        on_settled_etcd(users_flags_stay_text),
        on_settled_etcd(takes_back_a_member_that_cannot_be_admitted),
        on_settled_etcd(deletion_spares_data_that_it_never_attached_to),
        on_settled_etcd(damaged_record_stalls),
        on_settled_etcd(damaged_journal_changes_nothing),
        cmocka_unit_test(failing_sidecar_does_not_make_a_pod_expendable),
        on_settled_etcd(liveness_spares_joiners_and_survivors),
        on_settled_etcd(does_not_race_a_controller_that_fights_it),
        on_settled_etcd(keeps_the_domain_that_its_members_know),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
