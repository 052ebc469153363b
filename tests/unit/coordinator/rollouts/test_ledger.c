/* The leader's plan, against clusters that behave as worker/ops/permit.c does. */
#include "coordinator/rollouts/built_in.h"
#include "coordinator/rollouts/ledger.h"
#include "drover/encoding.h"
#include "tests/unit/unit.h"

#define CLUSTERS 12

static struct budget_book book;
static json_t *clusters;
static millis now;
static int version;

static json_t *now_text(void)
{
    auto_free char *text = format_time(now);
    return json_string(text);
}

static json_t *cluster(int i)
{
    return json_array_get(clusters, i);
}

static bool is_in(int i, const char *state)
{
    return equal(string_at(cluster(i), "status", "disruption", "state"), state);
}

static void set_health(int i, bool healthy)
{
    json_put(cluster(i), json_make("[{type: Ready, status: %s}]", healthy ? "True" : "False"),
             "status", "conditions");
    json_put(cluster(i), json_boolean(!healthy && is_in(i, "Done")), "status", "disruption", "ill");
    json_put(cluster(i), now_text(), "status", "disruption", "since");
    json_put(cluster(i), json_make("'%d'", ++version), "metadata", "resourceVersion");
}

static void become(int i, const char *state)
{
    json_put(cluster(i), json_string(state), "status", "disruption", "state");
    set_health(i, !equal(state, "Started") && !equal(state, "Waiting"));
}

static void edit(int i)
{
    json_int_t generation = integer_at(cluster(i), "metadata", "generation") + 1;
    json_put(cluster(i), json_integer(generation), "metadata", "generation");
    json_put(cluster(i), json_integer(generation), "status", "observedGeneration");
}

static void ask(int i, const char *change)
{
    edit(i);
    json_put(cluster(i),
             json_make("{id: '%d', change: %s, generation: %ld, since: %p}", version, change,
                       (long)integer_at(cluster(i), "metadata", "generation"), now_text()),
             "status", "disruption");
    become(i, "Waiting");
}

static int set_up(void **state)
{
    book = budget_book_new();
    clusters = json_array();
    assert_true(parse_time("2027-03-26T00:00:00Z", &now));
    for (int i = 0; i < CLUSTERS; i++) {
        json_array_append_new(
            clusters,
            json_make("{metadata: {namespace: shop, name: c%d, uid: u%d, labels: {third: '%d'}}}",
                      i, 10 + i, i % 3));
        ask(i, "up");
    }
    return 0;
}

static int tear_down(void **state)
{
    budget_book_free(&book);
    json_decref(clusters);
    return 0;
}

static void add(const char *name, json_t *spec)
{
    budget_book_put(&book, json_make("{metadata: {name: %s}, spec: %p}", name, spec));
}

static json_t *status_of(const char *name)
{
    return json_at(book.rollouts, name, "status");
}

static json_t *plan_from(const json_t *cache)
{
    json_auto_t *texts = json_array();
    struct resource resources[CLUSTERS];
    const struct resource *pointers[CLUSTERS];
    each_element(one, cache) {
        auto_free char *text = json_text(one);
        json_array_append_new(texts, json_string(text));
        resources[one_index] =
            (struct resource){ .namespace = string_at(one, "metadata", "namespace"),
                               .name = string_at(one, "metadata", "name"),
                               .text =
                                   span_of(json_string_value(json_array_get(texts, one_index))) };
        pointers[one_index] = &resources[one_index];
    }
    return plan_rollouts(&book, pointers, json_array_size(cache), now);
}

static void lead_from(const json_t *cache)
{
    json_auto_t *statuses = plan_from(cache);
    each_field(name, status, statuses)
        json_put(book.rollouts, json_share(status), name, "status");
}

static bool selects(const char *name, int i)
{
    auto_free char *labels = json_text(json_at(cluster(i), "metadata", "labels"));
    if (equal(name, BUILT_IN_ROLLOUT))
        return true_at(cluster(i), "status", "disruption", "unasked") &&
               !budget_any_selects(&book, "shop", span_of(labels));
    return budget_selects(&book, name, "shop", span_of(labels));
}

static bool may_start(int i)
{
    bool permitted = is_in(i, "Waiting");
    each_field(name, rollout, book.rollouts)
        permitted &= !selects(name, i) ||
                     equal(string_at(status_of(name), "permits",
                                     string_at(cluster(i), "metadata", "uid"), "request"),
                           string_at(cluster(i), "status", "disruption", "id"));
    return permitted;
}

/* Lets time pass, leads, and returns how many clusters then start. */
static int step(millis pause)
{
    now += pause;
    lead_from(clusters);
    int started = 0;
    for (int i = 0; i < (int)json_array_size(clusters); i++) {
        if (may_start(i)) {
            become(i, "Started");
            started++;
        }
    }
    return started;
}

static void finish_all(void)
{
    for (int i = 0; i < CLUSTERS; i++)
        if (is_in(i, "Started"))
            become(i, "Done");
}

static void assert_counts(const char *expected)
{
    const json_t *status = status_of("r");
    auto_free char *counts =
        format("%s %d/%d/%d/%d", string_at(status, "phase"), (int)integer_at(status, "waiting"),
               (int)integer_at(status, "inProgress"), (int)integer_at(status, "succeeded"),
               (int)integer_at(status, "failed"));
    assert_string_equal(counts, expected);
}

static void canaries_soak_and_then_the_rest_go_within_the_limit(void **state)
{
    add("r", json_make("{maxConcurrent: '%s', canary: {count: 2, soak: 10m}}", "45%"));
    assert_int_equal(step(0), 2);
    finish_all();
    assert_int_equal(step(9 * MINUTES), 0);
    assert_counts("Progressing 10/2/0/0");
    assert_int_equal(step(MINUTES), 5);
    assert_int_equal(step(MINUTES), 0);
    finish_all();
    assert_int_equal(step(MINUTES), 5);
    finish_all();
    step(0);
    assert_counts("Idle 0/0/12/0");

    ask(0, "up");
    assert_int_equal(step(0), 1);
    assert_counts("Progressing 0/1/0/0");
}

static void a_canary_that_falls_ill_soaks_again_or_fails(void **state)
{
    add("r", json_make("{maxConcurrent: 5, canary: {count: 1, soak: 10m}, haltAfterFailures: 3}"));
    step(0);
    finish_all();
    step(9 * MINUTES);
    set_health(0, true); /* it was down in between */
    assert_int_equal(step(9 * MINUTES), 0);
    set_health(0, false);
    step(29 * MINUTES);
    assert_counts("Progressing 11/1/0/0");
    step(MINUTES);
    assert_counts("Halted 11/0/0/1");
    assert_string_equal(string_at(status_of("r"), "message"), "halted by shop/c0");
    set_health(0, true);
    assert_int_equal(step(9 * MINUTES), 0);
    assert_int_equal(step(MINUTES), 5);
}

static void a_canary_that_keeps_relapsing_lets_nobody_go(void **state)
{
    add("r", json_make("{maxConcurrent: 5, canary: {count: 1, soak: 10m}}"));
    step(0);
    finish_all();
    for (int i = 0; i < 20; i++) {
        set_health(0, i % 2);
        assert_int_equal(step(8 * MINUTES), 0);
    }
    assert_counts("Halted 11/0/0/1");
}

static void a_canary_proves_only_its_own_change(void **state)
{
    add("r", json_make("{maxConcurrent: 20, canary: {count: 1}}"));
    ask(11, "other");
    step(0);
    edit(0); /* reverted, perhaps */
    become(0, "Superseded");
    assert_int_equal(step(SECONDS), 1);
    finish_all();
    step(0);
    assert_true(is_in(10, "Started") && true_at(status_of("r"), "permits", "u21", "canary"));

    now += SECONDS;
    ask(0, "up"); /* a later commit */
    ask(1, "up");
    finish_all();
    assert_int_equal(step(SECONDS), 1);
}

static void a_halt_lasts_until_every_failure_is_mended(void **state)
{
    add("r", json_make("{maxConcurrent: 3, haltAfterFailures: 2, progressDeadline: 5m}"));
    step(0);
    become(2, "Done");
    assert_int_equal(step(4 * MINUTES), 1);
    become(3, "Done");
    assert_int_equal(step(MINUTES), 0);
    assert_counts("Halted 8/0/2/2");
    become(0, "Superseded");
    assert_int_equal(step(0), 0);
    become(1, "Superseded");
    assert_int_equal(step(0), 3);
    assert_counts("Progressing 5/3/2/0");
}

static void resume_forgives_once(void **state)
{
    add("r", json_make("{maxConcurrent: 2, haltAfterFailures: 9}"));
    step(0);
    step(HOURS);
    assert_counts("Halted 10/0/0/2"); /* they have all the places */
    json_put(book.rollouts, json_string("1"), "r", "metadata", "annotations", ANNOTATION_RESUME);
    assert_int_equal(step(0), 2);
    assert_int_equal(step(HOURS), 0);
    assert_counts("Halted 8/0/0/2");
}

static void nothing_starts_outside_a_window_across_a_change_of_the_clocks(void **state)
{
    add("r",
        json_make(
            "{windows: [{days: [Sat, Sun], start: '03:00', duration: 1h, timeZone: Europe/Berlin}]}"));
    auto_buffer starts = { 0 };
    for (int i = 0; i < 4 * 48; i++) {
        auto_free char *time = format_time(now + 30 * MINUTES);
        if (step(30 * MINUTES))
            buffer_printf(&starts, "%.8s ", time + 8);
        finish_all();
    }
    assert_string_equal(buffer_text(&starts), "27T02:00 27T02:30 28T01:00 28T01:30 ");
    assert_string_equal(string_at(status_of("r"), "message"),
                        "the next window opens at 2027-04-03T01:00:00Z");
}

static void a_paused_invalid_or_newer_rollout_permits_nothing(void **state)
{
    add("r", json_make("{paused: true}"));
    assert_int_equal(step(0), 0);
    add("r", json_make("{windows: [{start: '00:00', duration: 7d, timeZone: Nowhere}]}"));
    assert_int_equal(step(0), 0);
    assert_counts("Halted 12/0/0/0");
    add("r", json_object());
    json_put(book.rollouts, json_make("{format: 3}"), "r", "status");
    assert_int_equal(step(0), 0);
    assert_json(status_of("r"), "{format: 3}");
}

static void a_deleted_cluster_gives_its_place_back(void **state)
{
    add("r", json_object());
    step(0);
    json_array_remove(clusters, 0);
    assert_int_equal(step(SECONDS), 0); /* or the cache is behind */
    assert_int_equal(step(MINUTES), 1);
}

static void move(int from, int to, const char *namespace)
{
    for (int i = from; i <= to; i++)
        json_put(cluster(i), json_string(namespace), "metadata", "namespace");
}

/* Whatever starts succeeds, but for the first `broken` clusters. */
static void run_with_broken(int broken)
{
    for (int turn = 0; turn < 4 * CLUSTERS; turn++) {
        step(10 * MINUTES);
        for (int i = broken; i < CLUSTERS; i++)
            if (is_in(i, "Started"))
                become(i, "Done");
    }
}

static void a_tenant_halts_only_their_own_clusters(void **state)
{
    json_auto_t *specs =
        json_make("[{}, {canary: {count: 1}}, {maxConcurrent: 2, canary: {count: 2}},"
                  " {maxConcurrent: 2, haltAfterFailures: 2}]");
    each_element(spec, specs) {
        tear_down(state);
        set_up(state);
        move(0, 3, "careless");
        add("r", json_share(spec));
        run_with_broken(4);
        assert_true(is_in(0, "Started") && is_in(3, "Waiting"));
        for (int i = 4; i < CLUSTERS; i++)
            assert_true(is_in(i, "Done"));
        assert_contains(string_at(status_of("r"), "message"), "halted by careless/c0");
    }
}

static void the_rollout_is_not_halted_by_failures_that_hold_nobody_else(void **state)
{
    move(0, 0, "careless");
    move(1, 1, "reckless");
    json_put(cluster(1), json_string("other"), "status", "disruption", "change");
    add("r", json_object());
    run_with_broken(2);
    assert_counts("Progressing 0/0/10/2");
    assert_contains(string_at(status_of("r"), "message"), "other namespaces go on");
}

static int count_clusters_in(const char *state)
{
    int count = 0;
    for (int i = 0; i < CLUSTERS; i++)
        count += is_in(i, state);
    return count;
}

/* Each gets a namespace of its own. The later in the list, the older. */
static void scatter(void)
{
    for (int i = 0; i < CLUSTERS; i++)
        json_object_update_new(
            json_at(cluster(i), "metadata"),
            json_make("{namespace: n%d, creationTimestamp: '%d-01-01T00:00:00Z'}", i, 2020 - i));
}

static void a_tenant_with_many_namespaces_halts_only_their_own_clusters(void **state)
{
    json_auto_t *built_in = built_in_rollout(100);
    json_auto_t *specs = json_make("[%p, {}, {maxConcurrent: 4, canary: {count: 2}},"
                                   " {maxConcurrent: 3, haltAfterFailures: 3}]",
                                   json_share(json_at(built_in, "spec")));
    each_element(spec, specs) {
        for (int owned = 2; owned < CLUSTERS; owned++) {
            tear_down(state);
            set_up(state);
            scatter();
            add("r", json_share(spec));
            run_with_broken(owned);
            assert_int_equal(count_clusters_in("Done"), CLUSTERS - owned);
        }
    }
}

static void two_namespaces_are_too_few_even_with_the_oldest_clusters(void **state)
{
    scatter();
    for (int i = 0; i < 2; i++)
        json_put(cluster(i), json_string("1999-01-01T00:00:00Z"), "metadata", "creationTimestamp");
    add("r", json_make("{maxConcurrent: 3, canary: {count: 1}}"));
    run_with_broken(2);
    assert_counts("Progressing 0/0/10/2");
}

static void a_tenant_who_fails_before_others_ask_holds_no_older_cluster(void **state)
{
    scatter();
    for (int i = 4; i < CLUSTERS; i++)
        become(i, "Withdrawn");
    add("r", json_make("{maxConcurrent: 3, canary: {count: 1}}"));
    run_with_broken(4);
    assert_counts("Halted 1/0/0/3");
    for (int i = 4; i < CLUSTERS; i++)
        ask(i, "up");
    run_with_broken(4);
    assert_int_equal(count_clusters_in("Done"), CLUSTERS - 4);
}

static void a_change_that_fails_for_its_witness_too_halts_all_that_ask_for_it(void **state)
{
    scatter();
    json_put(cluster(11), json_string("other"), "status", "disruption", "change");
    add("r", json_make("{maxConcurrent: 5, canary: {count: 1}}"));
    run_with_broken(11);
    assert_counts("Halted 8/0/1/3");
    assert_true(is_in(0, "Started") && is_in(1, "Started") && is_in(10, "Started"));
    become(10, "Superseded");
    become(0, "Superseded");
    assert_int_equal(step(MINUTES), 0);
    become(1, "Superseded");
    assert_int_equal(step(MINUTES), 1);
}

static void witnesses_excuse_only_so_many_namespaces(void **state)
{
    scatter();
    json_put(cluster(10), json_string("2026-01-01T00:00:00Z"), "metadata", "creationTimestamp");
    add("r", json_make("{maxConcurrent: %d}", MOST_EXCUSED));
    run_with_broken(MOST_EXCUSED);
    assert_true(is_in(11, "Done") && is_in(10, "Waiting"));
    assert_counts("Halted 1/0/1/10");
}

static void canaries_come_from_several_namespaces_and_are_not_replaced_early(void **state)
{
    move(10, 10, "second");
    move(11, 11, "third");
    add("r", json_make("{maxConcurrent: 5, canary: {count: 2}}"));
    assert_int_equal(step(0), 2);
    assert_true(is_in(0, "Started") && is_in(10, "Started"));
    now += MINUTES;
    become(10, "Started"); /* so that it fails later */
    assert_int_equal(step(29 * MINUTES), 0);
    assert_int_equal(step(MINUTES), 1);
    assert_true(true_at(status_of("r"), "permits", "u21", "witness"));
    assert_int_equal(step(HOURS), 0);
    assert_counts("Halted 9/0/0/3");
}

static void a_failure_after_a_further_edit_is_not_the_changes(void **state)
{
    move(0, 0, "first");
    move(1, 1, "second");
    add("r", json_make("{maxConcurrent: 2}"));
    step(0);
    edit(1);
    run_with_broken(2);
    assert_counts("Progressing 0/0/10/2");
}

static void an_invalid_rollout_holds_only_what_it_selects(void **state)
{
    add("r", json_make("{selector: {matchLabels: {third: '0'}}, progressDeadline: 0s}"));
    assert_int_equal(step(0), 8);
    assert_counts("Halted 4/0/0/0");
}

static void a_halt_in_the_earlier_format_lasts(void **state)
{
    move(1, 1, "second");
    add("r", json_make("{maxConcurrent: 2}"));
    step(0);
    json_put(book.rollouts,
             json_make("{format: 1, halted: true, permits: {"
                       " u10: {cluster: shop/c0, state: Failed, request: %s},"
                       " u11: {cluster: second/c1, state: Failed, request: %s}}}",
                       string_at(cluster(0), "status", "disruption", "id"),
                       string_at(cluster(1), "status", "disruption", "id")),
             "r", "status");
    move(2, 11, "third");
    assert_int_equal(step(SECONDS), 0);
    assert_counts("Halted 10/0/0/2");
}

static void the_built_in_budget_governs_what_nobody_asked_for_and_no_other_selects(void **state)
{
    for (int i = 0; i < CLUSTERS; i++)
        json_put(cluster(i), json_true(), "status", "disruption", "unasked");
    budget_book_put(&book, built_in_rollout(100));
    assert_int_equal(json_object_size(book.faults), 0);
    add("r", json_make("{selector: {matchLabels: {third: '0'}}, paused: true}"));
    assert_int_equal(step(0), 1);
    finish_all();
    assert_int_equal(step(MINUTES), 0);
    assert_int_equal(step(MINUTES), 3);
    assert_counts("Progressing 4/0/0/0");
    assert_int_equal(step(HOURS), 0);
    assert_string_equal(string_at(status_of(BUILT_IN_ROLLOUT), "phase"), "Halted");
    assert_int_equal(integer_at(status_of(BUILT_IN_ROLLOUT), "waiting"), 4);
    json_put(book.rollouts, json_string("1"), BUILT_IN_ROLLOUT, "metadata", "annotations",
             ANNOTATION_RESUME);
    assert_int_equal(step(0), 1);
}

static int roll(uint64_t *seed, int sides)
{
    *seed = hash_number(*seed, 1);
    return (int)((*seed >> 33) % (uint64_t)sides);
}

/* Overlapping rollouts; writes that are lost; leaders with old caches; specs that change. */
static void limits_hold_and_all_finish_whatever_happens(void **state)
{
    for (uint64_t first = 1; first <= 10; first++) {
        uint64_t seed = first;
        tear_down(state);
        set_up(state);
        add("r", json_make("{maxConcurrent: 3, progressDeadline: 30d, canary: {count: 1}}"));
        add("a",
            json_make(
                "{progressDeadline: 30d, selector: {matchExpressions: [{key: third, operator: NotIn, values: ['0']}]}}"));
        add("b",
            json_make(
                "{progressDeadline: 30d, maxConcurrent: 2, selector: {matchExpressions: [{key: third, operator: NotIn, values: ['1']}]}}"));
        json_auto_t *old = json_deep_copy(clusters);
        for (int turn = 0; turn < 200; turn++, now += SECONDS) {
            json_auto_t *statuses = plan_from(roll(&seed, 3) ? clusters : old);
            each_field(name, status, statuses)
                if (roll(&seed, 3))
                    json_put(book.rollouts, json_share(status), name, "status");
            if (!roll(&seed, 20)) {
                json_decref(old);
                old = json_deep_copy(clusters);
            }
            for (int i = 0; i < CLUSTERS; i++) {
                if (may_start(i) && roll(&seed, 2))
                    become(i, "Started");
                else if (is_in(i, "Started") && !roll(&seed, 4))
                    become(i, "Done");
                else if (!is_in(i, "Started") && !roll(&seed, 30))
                    ask(i, "up");
            }
            each_field(name, rollout, book.rollouts) {
                int started = 0;
                for (int i = 0; i < CLUSTERS; i++)
                    started += is_in(i, "Started") && selects(name, i);
                assert_in_range(started, 0, MAX(integer_at(rollout, "spec", "maxConcurrent"), 1));
            }
        }
        for (int turn = 0; turn < 3 * CLUSTERS; turn++) {
            finish_all();
            step(SECONDS);
        }
        for (int i = 0; i < CLUSTERS; i++)
            assert_true(is_in(i, "Done"));
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(canaries_soak_and_then_the_rest_go_within_the_limit),
        TEST(a_canary_that_falls_ill_soaks_again_or_fails),
        TEST(a_canary_that_keeps_relapsing_lets_nobody_go),
        TEST(a_canary_proves_only_its_own_change),
        TEST(a_halt_lasts_until_every_failure_is_mended),
        TEST(resume_forgives_once),
        TEST(nothing_starts_outside_a_window_across_a_change_of_the_clocks),
        TEST(a_paused_invalid_or_newer_rollout_permits_nothing),
        TEST(a_deleted_cluster_gives_its_place_back),
        TEST(a_tenant_halts_only_their_own_clusters),
        TEST(the_rollout_is_not_halted_by_failures_that_hold_nobody_else),
        TEST(a_tenant_with_many_namespaces_halts_only_their_own_clusters),
        TEST(two_namespaces_are_too_few_even_with_the_oldest_clusters),
        TEST(a_tenant_who_fails_before_others_ask_holds_no_older_cluster),
        TEST(a_change_that_fails_for_its_witness_too_halts_all_that_ask_for_it),
        TEST(witnesses_excuse_only_so_many_namespaces),
        TEST(canaries_come_from_several_namespaces_and_are_not_replaced_early),
        TEST(a_failure_after_a_further_edit_is_not_the_changes),
        TEST(an_invalid_rollout_holds_only_what_it_selects),
        TEST(a_halt_in_the_earlier_format_lasts),
        TEST(the_built_in_budget_governs_what_nobody_asked_for_and_no_other_selects),
        TEST(limits_hold_and_all_finish_whatever_happens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
