/* What waits for a permit and what does not, and what a forecast foresees, for every engine. */
#include "drover/budget.h"
#include "drover/encoding.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

#define A_WHILE (2 * MINUTES)

static struct budget_book book;

static struct world *budgeted(const struct model *model, json_t *spec)
{
    struct world *w = world_new(model, 1);
    budget_book_free(&book);
    book = budget_book_new();
    budget_book_put(&book, json_make("{metadata: {name: careful}, spec: {}}"));
    w->environment.budgets = &book;
    if (spec)
        world_edit(w, spec);
    world_settle(w); /* so creating never waits */
    json_array_clear(w->writes);
    return w;
}

static int pods_deleted(const struct world *w)
{
    int count = 0;
    each_element(write, w->writes)
        count += starts_with(json_string_value(write), "DELETE Pod");
    return count;
}

static const char *state_of(const struct world *w)
{
    const char *state = string_at(world_status(w), "disruption", "state");
    return state ? state : "none";
}

static void grant(struct world *w, const char *state, const char *request)
{
    auto_free char *now = format_time(w->now.unix_time);
    json_put(book.rollouts, json_make("{state: %s, request: %s, since: %s}", state, request, now),
             "careful", "status", "permits",
             string_at(stored(w, KIND_RESOURCE, "db"), "metadata", "uid"));
    w->wake_at = 0;
}

static void permit(struct world *w)
{
    grant(w, "Permitted", string_at(world_status(w), "disruption", "id"));
}

static void assert_waits(struct world *w)
{
    world_run(w, A_WHILE);
    assert_string_equal(string_at(world_condition(w, "Ready"), "reason"), "AwaitingPermit");
    assert_int_equal(pods_deleted(w), 0);
}

static uint64_t digest_of_pods(const struct world *w)
{
    uint64_t digest = 0;
    each_field(name, pod, w->stored[KIND_POD])
        if (!json_find(json_at(pod, "metadata", "ownerReferences"), "kind", "Job"))
            digest ^= hash_text(HASH_START, string_at(pod, "metadata", "uid"));
    return digest;
}

static void go_with_a_permit(struct world *w)
{
    uint64_t before = digest_of_pods(w);
    assert_waits(w);
    assert_int_equal(digest_of_pods(w), before);
    assert_contains(string_at(world_status(w), "waitingFor"), "DroverRollout careful");
    permit(w);
    world_settle(w);
    world_run(w, 10 * SECONDS);
    assert_string_equal(state_of(w), "Done");
    assert_int_not_equal(digest_of_pods(w), before);
    json_array_clear(w->writes);
}

static void each_restart_and_upgrade_needs_a_permit_of_its_own(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = budgeted(*model, NULL);
        world_edit(w, json_make("{podAnnotations: {new: one}}"));
        go_with_a_permit(w);
        world_edit(w, json_make("{version: %s}", (*model)->versions[1]));
        go_with_a_permit(w);
        world_free(w);
    }
}

static void so_do_operations_that_restart(void **state)
{
    struct world *w = budgeted(&etcd_model, NULL);
    world_request(w, "Restart", NULL);
    go_with_a_permit(w);
    world_request(w, "RotateCA", NULL);
    go_with_a_permit(w);
    world_free(w);
}

static void scaling_and_healing_go_on_while_it_waits(void **state)
{
    struct world *w = budgeted(&etcd_model, NULL);
    world_edit(w, json_make("{version: %s, podAnnotations: {new: one}}", etcd_model.versions[1]));
    assert_waits(w);
    world_edit(w, json_make("{components: {member: {replicas: 5}}}"));
    assert_waits(w);
    assert_string_equal(string_at(world_status(w), "readyPods"), "5/5");

    json_t *pod = stored(w, KIND_POD, "db-member-1");
    store_delete(w, KIND_CLAIM, claim_of(w, pod));
    store_delete(w, KIND_POD, pod);
    world_run(w, 5 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Available"), "reason"), "Healthy");
    assert_string_equal(state_of(w), "Waiting");
    assert_string_equal(string_at(world_status(w), "version"), etcd_model.versions[0]);
    world_free(w);
}

static void a_renewed_certificate_does_not_wait_for_an_upgrade(void **state)
{
    struct world *w = budgeted(&cockroachdb_model, json_make("{tls: {lifetime: 30m}}"));
    world_edit(w, json_make("{version: %s}", cockroachdb_model.versions[1]));
    assert_waits(w);
    world_run(w, 25 * MINUTES);
    assert_int_equal(pods_deleted(w), 3);
    assert_string_equal(string_at(world_status(w), "version"), cockroachdb_model.versions[0]);

    json_array_clear(w->writes);
    world_edit(w, json_make("{tls: {extraSANs: [new.example]}}")); /* a new pair, but no renewal */
    assert_waits(w);
    world_free(w);

    w = budgeted(&cockroachdb_model, json_make("{tls: {lifetime: 6h}}"));
    w->now.unix_time += 2 * HOURS;
    world_edit(w, json_make("{tls: {lifetime: 1h}}")); /* nor is this */
    assert_waits(w);
    world_free(w);
}

static void some_of_the_permits_are_given_back(void **state)
{
    struct world *w = budgeted(&etcd_model, NULL);
    budget_book_put(&book, json_make("{metadata: {name: closed}, spec: {}}"));
    world_edit(w, json_make("{podAnnotations: {new: one}}"));
    assert_waits(w);
    auto_free char *first = xstrdup(string_at(world_status(w), "disruption", "id"));
    permit(w);
    assert_waits(w);
    assert_string_not_equal(string_at(world_status(w), "disruption", "id"), first);
    world_free(w);
}

static void an_illness_after_the_end_shows(void **state)
{
    struct world *w = budgeted(&etcd_model, NULL);
    world_edit(w, json_make("{podAnnotations: {new: one}}"));
    go_with_a_permit(w);
    auto_free char *since = xstrdup(string_at(world_status(w), "disruption", "since"));
    store_delete(w, KIND_POD, stored(w, KIND_POD, "db-member-1"));
    world_run(w, A_WHILE);
    assert_null(json_at(world_status(w), "disruption", "ill"));
    assert_true(strcmp(string_at(world_status(w), "disruption", "since"), since) > 0);
    world_free(w);
}

static void replacing_working_members_needs_a_permit(void **state)
{
    struct world *w = budgeted(&foundationdb_model, NULL);
    world_edit(w, json_make("{placement: {hosts: Required}}"));
    go_with_a_permit(w);
    world_free(w);
}

static void a_revert_does_not_wait_and_proves_nothing(void **state)
{
    struct world *w = budgeted(&etcd_model, NULL);
    world_edit(w, json_make("{image: missing}"));
    assert_waits(w);
    permit(w);
    world_run(w, A_WHILE);
    assert_string_equal(state_of(w), "Started");
    world_edit(w, json_make("{image: null}"));
    world_settle(w);
    assert_string_equal(state_of(w), "Superseded");

    grant(w, "Failed", "an earlier request");
    world_edit(w, json_make("{podAnnotations: {new: one}}"));
    world_settle(w);
    world_free(w);
}

static void a_cluster_that_cannot_use_a_permit_withdraws(void **state)
{
    json_auto_t *edits =
        json_make("[{podAnnotations: null}, {paused: true}, {version: 3.5.1}, {hibernate: true}]");
    each_element(edit, edits) {
        struct world *w = budgeted(&etcd_model, NULL);
        world_edit(w, json_make("{podAnnotations: {new: one}}"));
        assert_waits(w);
        world_edit(w, json_share(edit));
        world_run(w, A_WHILE);
        assert_string_equal(state_of(w), "Withdrawn");
        world_free(w);
    }
}

static void budgets_that_cannot_be_read_hold_restarts(void **state)
{
    struct world *w = budgeted(&etcd_model, NULL);
    budget_book_remove(&book, "careful");
    book.trouble = "forbidden";
    world_edit(w, json_make("{podAnnotations: {new: one}}"));
    assert_waits(w);
    book.trouble = NULL;
    world_settle(w);
    assert_string_equal(state_of(w), "none");
    world_free(w);
}

/* It lacks a safety revision, and no rollout selects it. */
static struct world *from_an_earlier_drover(void)
{
    struct world *w = world_new_at_revision(&ytsaurus_model, 1, 1);
    budget_book_free(&book);
    book = budget_book_new();
    w->environment.budgets = &book;
    world_settle(w);
    json_array_clear(w->writes);
    return w;
}

static void assert_waits_unasked(struct world *w, const char *rollout)
{
    world_run(w, A_WHILE);
    json_array_clear(w->writes);
    world_run(w, A_WHILE);
    assert_int_equal(json_array_size(w->writes), 0);
    assert_string_equal(string_at(world_status(w), "phase"), "Ready");
    assert_string_equal(string_at(world_condition(w, "RestartPending"), "status"), "True");
    assert_contains(string_at(world_condition(w, "RestartPending"), "message"), rollout);
    assert_string_equal(state_of(w), "Waiting");
    assert_true(true_at(world_status(w), "disruption", "unasked"));
}

static void permit_built_in(struct world *w)
{
    budget_book_put(&book, json_make("{metadata: {name: %s}, spec: {}}", BUILT_IN_ROLLOUT));
    json_put(book.rollouts,
             json_make("{state: Permitted, request: %s}",
                       string_at(world_status(w), "disruption", "id")),
             BUILT_IN_ROLLOUT, "status", "permits",
             string_at(stored(w, KIND_RESOURCE, "db"), "metadata", "uid"));
    w->wake_at = 0;
}

static int64_t revision_of(const struct world *w)
{
    json_auto_t *record = world_record(w);
    return integer_at(record, "revision");
}

static void a_safety_revision_waits_for_the_built_in_budget_and_an_edit_does_not(void **state)
{
    struct world *w = from_an_earlier_drover();
    assert_waits_unasked(w, BUILT_IN_ROLLOUT);
    world_edit(w, json_make("{podAnnotations: {new: one}}"));
    world_settle(w);
    assert_int_not_equal(pods_deleted(w), 0);
    assert_waits_unasked(w, BUILT_IN_ROLLOUT);
    assert_int_equal(revision_of(w), 1);

    permit_built_in(w);
    world_run(w, 10 * SECONDS);
    world_settle(w);
    assert_int_equal(revision_of(w), 2);
    assert_string_equal(state_of(w), "Done");
    assert_string_equal(string_at(world_condition(w, "RestartPending"), "status"), "False");
    world_free(w);
}

static void a_rollout_takes_its_place_and_gives_each_change_a_permit_of_its_own(void **state)
{
    struct world *w = from_an_earlier_drover();
    budget_book_put(&book, json_make("{metadata: {name: careful}, spec: {}}"));
    permit_built_in(w);
    assert_waits_unasked(w, "careful");
    world_request(w, "Restart", "db-master-0");
    assert_waits(w);
    assert_null(json_at(world_status(w), "disruption", "unasked"));
    permit(w);
    world_settle(w);
    assert_waits_unasked(w, "careful");
    assert_int_equal(revision_of(w), 1);
    world_free(w);
}

static void leap(struct world *w, millis time)
{
    w->now.boot += time;
    w->now.unix_time += time;
}

static void a_renewal_waits_for_a_permit_an_edit_or_half_its_remaining_life(void **state)
{
    for (int release = 0; release < 3; release++) {
        struct world *w = budgeted(&cockroachdb_model, json_make("{tls: {lifetime: 3h}}"));
        budget_book_remove(&book, "careful");
        leap(w, 2 * HOURS);
        world_run(w, MINUTES);
        leap(w, 20 * MINUTES);
        assert_waits_unasked(w, BUILT_IN_ROLLOUT);
        if (release == 0)
            permit_built_in(w);
        else if (release == 1)
            world_edit(w, json_make("{podAnnotations: {new: one}}"));
        else
            leap(w, 5 * MINUTES);
        world_run(w, A_WHILE);
        assert_int_equal(pods_deleted(w), 3);
        assert_string_equal(string_at(world_condition(w, "RestartPending"), "status"), "False");
        world_free(w);
    }
}

static json_t *foresee(struct world *w)
{
    struct cluster_state *cluster_state =
        state_new(string_at(stored(w, KIND_RESOURCE, "db"), "metadata", "namespace"), "db");
    for (int kind = 0; kind <= KIND_RESOURCE; kind++) {
        each_field(name, object, w->stored[kind]) {
            auto_free char *text = json_text(object);
            if (kind == KIND_RESOURCE)
                state_put_resource(cluster_state, span_of(text));
            else
                state_put_child(cluster_state, kind, span_of(text));
        }
    }
    struct request *reads;
    json_t *actions;
    while (!(actions = pipeline_forecast(cluster_state, &w->environment, w->now, &reads))) {
        for (struct request *read; (read = reads); request_free(read)) {
            reads = read->next;
            assert_string_equal(read->method, "GET");
            struct model_reply answer = { 0 };
            store_serve(w, read, &answer);
            state_answer(
                cluster_state, read,
                &(struct reply){ .status = answer.status, .body = buffer_span(&answer.body) },
                w->now);
            buffer_free(&answer.body);
        }
    }
    state_free(cluster_state);
    return actions;
}

static void a_forecast_foresees_exactly_the_restarts(void **state)
{
    json_auto_t *edits = json_make(
        "[{service: {annotations: {a: b}}}, {podLabels: {a: b}}, {tls: {extraSANs: [a.example]}},"
        " {tls: {lifetime: 400d}}, {tls: {lifetime: 10d}}, {image: registry.example/other}]");
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = budgeted(*model, NULL);
        w->environment.budgets = NULL;
        each_element(edit, edits) {
            json_array_clear(w->writes);
            world_edit(w, json_share(edit));
            json_auto_t *actions = foresee(w);
            world_settle(w);
            long foreseen = 0;
            each_element(action, actions) {
                assert_string_equal(string_at(action, "action"), "restart");
                foreseen += strtol(string_at(action, "why"), NULL, 10);
            }
            if (foreseen != pods_deleted(w))
                fail_msg("%s, edit %zu: %ld foreseen, %d restarted", (*model)->spec, edit_index,
                         foreseen, pods_deleted(w));
        }
        world_free(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_restart_and_upgrade_needs_a_permit_of_its_own),
        cmocka_unit_test(so_do_operations_that_restart),
        cmocka_unit_test(scaling_and_healing_go_on_while_it_waits),
        cmocka_unit_test(a_renewed_certificate_does_not_wait_for_an_upgrade),
        cmocka_unit_test(some_of_the_permits_are_given_back),
        cmocka_unit_test(an_illness_after_the_end_shows),
        cmocka_unit_test(replacing_working_members_needs_a_permit),
        cmocka_unit_test(a_revert_does_not_wait_and_proves_nothing),
        cmocka_unit_test(a_cluster_that_cannot_use_a_permit_withdraws),
        cmocka_unit_test(budgets_that_cannot_be_read_hold_restarts),
        cmocka_unit_test(a_safety_revision_waits_for_the_built_in_budget_and_an_edit_does_not),
        cmocka_unit_test(a_rollout_takes_its_place_and_gives_each_change_a_permit_of_its_own),
        cmocka_unit_test(a_renewal_waits_for_a_permit_an_edit_or_half_its_remaining_life),
        cmocka_unit_test(a_forecast_foresees_exactly_the_restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
