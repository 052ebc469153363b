#include "cli/status/views.h"
#include "tests/unit/unit.h"

#define NOW (90 * SECONDS)

static json_t *cluster(const char *name, const char *reason, const char *message)
{
    return json_make(
        "{metadata: {name: %s, namespace: shop, generation: 1, creationTimestamp: '1970-01-01T00:00:00Z'},"
        " spec: {engine: etcd, version: 3.6.18},"
        " status: {observedGeneration: 1, version: 3.6.18, phase: %s, readyPods: 2/3,"
        "          components: {member: {replicas: 3, ready: 2}},"
        "          conditions: [{type: Ready, status: %s, reason: %s, message: %s}]}}",
        name, reason ? "Creating" : "Ready", reason ? "False" : "True", reason, message);
}

static void one_cluster_shows_where_it_stops_and_the_cure(void **state)
{
    json_auto_t *orders =
        cluster("orders", "PodsNotReady",
                "no volume of class fast: storageclass.storage.k8s.io fast not found");
    json_put(orders, json_string("member/pods-ready"), "status", "step");
    json_put(orders,
             json_make("[{name: orders-member-0, state: Active, health: Healthy, leader: true}]"),
             "status", "members");
    auto_screen screen = { 0 };
    draw_cluster(&screen, orders, NULL, NOW);
    const char *text = buffer_text(&screen.text);
    assert_contains(text, "orders in shop: etcd 3.6.18, 90s old, 2/3 pods ready, Creating\n");
    assert_contains(text, "+ statefulset");
    assert_contains(text, "> pods-ready");
    assert_contains(text, ". client-secret");
    assert_contains(text, "orders-member-0 (leader)");
    assert_contains(text,
                    "Waiting for a storage class\n"
                    "  Cause: no volume of class fast: storageclass.storage.k8s.io fast not found\n"
                    "  Cure:  Create the storage class");
}

static void an_operation_shows_its_progress(void **state)
{
    json_auto_t *orders = cluster("orders", "Progressing", "restarting");
    json_object_update_new(
        json_at(orders, "status"),
        json_make(
            "{step: Upgrade/roll, progress: {phases: [adopt, roll], pods: 3, podsDone: 1},"
            " operation: {type: Upgrade, from: 3.5.37, phase: roll, startTime: '1970-01-01T00:01:00Z'}}"));
    json_auto_t *operations =
        json_make("[{metadata: {name: mine}, spec: {cluster: orders, type: Restart}},"
                  " {metadata: {name: theirs}, spec: {cluster: stock}}]");
    auto_screen screen = { 0 };
    draw_cluster(&screen, orders, operations, NOW);
    const char *text = buffer_text(&screen.text);
    assert_contains(text, "+ client-secret");
    assert_contains(text, "Upgrade from 3.5.37, under way for 30s\n  phases: adopt [roll]\n");
    assert_contains(text, "1 of 3 pods");
    assert_contains(text, "mine");
    assert_false(contains(text, "theirs") || contains(text, "Cure"));
}

static void a_status_of_an_older_spec_is_not_believed(void **state)
{
    json_auto_t *orders = cluster("orders", NULL, NULL);
    assert_null(diagnose(orders).cause);
    json_put(orders, json_integer(2), "metadata", "generation");
    assert_string_equal(diagnose(orders).phase, "Pending");
    assert_contains(diagnose(orders).cause->cure, "drover fleet");
}

static void a_slow_volume_is_not_blamed_on_its_class(void **state)
{
    json_auto_t *orders = cluster("orders", "PodsNotReady", "no volume of class gp3: provisioning");
    assert_contains(diagnose(orders).cause->cure, "provisioner");
}

static void a_ready_cluster_may_still_need_a_cure(void **state)
{
    json_auto_t *orders = cluster("orders", NULL, NULL);
    json_array_append_new(json_at(orders, "status", "conditions"),
                          json_make("{type: Available, reason: Degraded, message: why}"));
    struct findings findings = examine(orders, NOW);
    assert_string_equal(findings.first.message, "why");
    assert_contains(findings.first.cause->cure, "drover replace");
}

static json_t *with_condition(json_t *cluster, const char *type, const char *reason)
{
    json_put(cluster, json_true(), "status", "formed");
    json_array_append_new(
        json_at(cluster, "status", "conditions"),
        json_make("{type: %s, status: 'False', reason: %s, message: it says why}", type, reason));
    return cluster;
}

static void trouble_is_listed_beside_the_blocker(void **state)
{
    json_auto_t *clusters = json_make(
        "[%p, %p, %p, %p, %p]",
        with_condition(cluster("a", NULL, NULL), "BackedUp", "BackupFailed"),
        with_condition(cluster("b", "AwaitingPermit", "later"), "BackedUp", "BackupFailed"),
        with_condition(cluster("c", NULL, NULL), "BackedUp", "MissingReference"),
        with_condition(with_condition(cluster("d", NULL, NULL), "BackedUp", "NoBackupYet"),
                       "Spread", "SharedNode"),
        cluster("e", NULL, NULL));
    json_put(json_array_get(clusters, 4), json_string("1970-01-01T00:01:00Z"), "status", "backup",
             "overdueTime");
    auto_screen screen = { 0 };
    draw_clusters(&screen, clusters, false, NOW);
    const char *in_order[] = { "nothing (1)",
                               "\n  d ",
                               "a backup that succeeds (2)",
                               "\n  a ",
                               "it says why",
                               "\n  b ",
                               "a permit (1)",
                               "\n  b ",
                               "what its backups need (1)",
                               "\n  c ",
                               "overdue (1)",
                               "\n  e ",
                               "; 4 with trouble\n" };
    const char *rest = buffer_text(&screen.text);
    for (size_t i = 0; i < ARRAY_LEN(in_order); i++) {
        assert_contains(rest, in_order[i]);
        rest = strstr(rest, in_order[i]) + 1;
    }
    auto_screen one = { 0 };
    draw_cluster(&one, json_array_get(clusters, 1), NULL, NOW);
    assert_contains(buffer_text(&one.text), "Waiting for a backup that succeeds");
    assert_contains(buffer_text(&one.text), "Waiting for a permit");
}

static void the_cure_fits_the_cause(void **state)
{
    static const char *const cases[][3] = {
        { "Forbidden",
          "only dynamically provisioned pvc can be resized and the storageclass that "
          "provisions the pvc must support resize",
          "allowVolumeExpansion" },
        { "Forbidden", "maximum storage usage per PersistentVolumeClaim is 1Gi", "limitrange" },
        { "Forbidden", "User \"w\" cannot create; grant that to the worker's role", "Grant it" },
        { "InvalidSpec", "admission webhook \"x\" denied the request", "the policy" },
        { "APIError", "failed calling webhook \"x\"", "Mend the webhook" },
        { "QuotaExceeded", "failed quota: q: must specify limits.cpu", "LimitRange with defaults" },
        { "PodsNotReady",
          "0/3 nodes are available: 1 node(s) had volume node affinity conflict, "
          "2 Insufficient cpu",
          "the node that has its disk" },
        { "MissingReference", "the workers have no --job-image to move data with", "--job-image" },
        { "MissingReference", "Secret keys has no key access-key", "Add that key" },
        { "Unavailable", "no volume server is up", "bring a majority back" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *orders = cluster("orders", cases[i][0], cases[i][1]);
        assert_contains(diagnose(orders).cause->cure, cases[i][2]);
    }
}

static void many_are_grouped_by_cause(void **state)
{
    json_auto_t *clusters =
        json_make("[%p, %p, %p, %p]", cluster("a", "PodsNotReady", "cannot pull image x"),
                  cluster("b", NULL, NULL), cluster("c", "QuotaExceeded", "exceeded quota"),
                  cluster("d", "JobRunning", "cannot pull image y"));
    auto_screen screen = { 0 };
    draw_clusters(&screen, clusters, false, NOW);
    const char *in_order[] = { "nothing (1)", "\n  b ", "can be pulled (2)",
                               "\n  a ",      "\n  d ", "Cure: Correct spec.image",
                               "quota (1)",   "\n  c ", "4 clusters: 3 Creating, 1 Ready\n" };
    const char *rest = buffer_text(&screen.text);
    for (size_t i = 0; i < ARRAY_LEN(in_order); i++) {
        assert_contains(rest, in_order[i]);
        rest = strstr(rest, in_order[i]);
    }
}

static void a_damaged_status_is_drawn_harmlessly(void **state)
{
    json_auto_t *clusters = json_make(
        "[{}, {spec: {engine: etcd}, status: {phase: 3, step: /, components: {x: 1},"
        " members: [1], conditions: [{}], operation: {moves: [1]}, progress: {phases: [1], pods: 1, podsDone: 9}}}, %p]",
        cluster("a", "X", "\033[2Jgone"));
    auto_screen screen = { 0 };
    draw_clusters(&screen, clusters, true, NOW);
    each_element(one, clusters)
        draw_cluster(&screen, one, clusters, NOW);
    assert_contains(buffer_text(&screen.text), "[2Jgone");
    assert_false(contains(buffer_text(&screen.text), "\033"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_cluster_shows_where_it_stops_and_the_cure),
        cmocka_unit_test(an_operation_shows_its_progress),
        cmocka_unit_test(a_status_of_an_older_spec_is_not_believed),
        cmocka_unit_test(a_slow_volume_is_not_blamed_on_its_class),
        cmocka_unit_test(a_ready_cluster_may_still_need_a_cure),
        cmocka_unit_test(trouble_is_listed_beside_the_blocker),
        cmocka_unit_test(the_cure_fits_the_cause),
        cmocka_unit_test(many_are_grouped_by_cause),
        cmocka_unit_test(a_damaged_status_is_drawn_harmlessly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
