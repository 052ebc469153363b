/* An engine needs nothing but drover/engine.h and a line in the list: toy.c, in the world. */
#include "drover/engine.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

/* In place of worker/engines/engines.c, so that no other engine is linked. */
extern const struct engine toy_engine;
const struct engine *const engines[] = { &toy_engine, NULL };

/*
 * ---- The model ----
 *
 *   database: {leader, members: {name: {synced}}, outages}
 *   disk:     {of}
 */

static json_t *members(const struct world *w)
{
    return json_at(w->database, "members");
}

static const char *flag_of(const json_t *pod, const char *name)
{
    each_element(argument, json_at(main_container(pod), "args"))
        if (starts_with(json_string_value(argument), name))
            return json_string_value(argument) + strlen(name);
    return NULL;
}

static bool start(struct world *w, const json_t *pod)
{
    if (!members(w)) {
        auto_free char *hosts = xstrdup(flag_of(pod, "--founders="));
        for (char *rest = hosts, *host; (host = strsep(&rest, ","));)
            json_put(w->database, json_object(), "members", strsep(&host, "."));
    }
    json_put(disk_of(w, pod), json_string(name_of(pod)), "of");
    return json_at(members(w), name_of(pod));
}

static bool is_ready(struct world *w, const json_t *pod)
{
    return true_at(members(w), name_of(pod), "synced");
}

static bool has_quorum(const struct world *w)
{
    size_t running = 0;
    each_field(name, member, members(w))
        running += pod_runs(stored(w, KIND_POD, name));
    return running > json_object_size(members(w)) / 2;
}

static void elect(struct world *w, const char *except)
{
    each_field(name, member, members(w))
        if (true_at(member, "synced") && !equal(name, except))
            json_put(w->database, json_string(name), "leader");
}

/* Counts an outage whenever the leader, or the quorum, has gone without warning. */
static void tick(struct world *w)
{
    each_field(name, member, members(w)) {
        bool catches_up = true_at(member, "synced") || (has_quorum(w) && !world_random(w, 3));
        json_put(member, json_boolean(catches_up && pod_runs(stored(w, KIND_POD, name))), "synced");
    }
    const char *leader = string_at(w->database, "leader");
    if (leader && true_at(members(w), leader, "synced") && has_quorum(w))
        return;
    if (leader)
        json_put(w->database, json_integer(integer_at(w->database, "outages") + 1), "outages");
    elect(w, NULL);
}

static void call(struct world *w, const json_t *pod, const struct request *request,
                 struct model_reply *reply)
{
    const char *name = strrchr(request->path, '/') + 1;
    reply->status = has_quorum(w) ? 200 : 503;
    if (!has_quorum(w))
        return;
    if (equal(request->method, "PUT") && !json_at(members(w), name))
        json_put(members(w), json_object(), name);
    if (equal(request->method, "DELETE") && equal(string_at(w->database, "leader"), name))
        elect(w, name);
    else if (equal(request->method, "DELETE") && starts_with(request->path, "/members/"))
        json_put(members(w), NULL, name);
    auto_free char *text = json_text(w->database);
    buffer_add_text(&reply->body, text);
}

static bool needs_disk(struct world *w, const json_t *disk)
{
    return json_object_get(members(w), string_at(disk, "of"));
}

static const struct model toy_model = {
    .spec = "{\"engine\": \"toy\", \"version\": \"1.1.0\"}",
    .start = start,
    .is_ready = is_ready,
    .tick = tick,
    .call = call,
    .needs_disk = needs_disk,
};

/* ---- The tests ---- */

static int settled(void **state)
{
    struct world *w = *state = world_new(&toy_model, 1);
    world_settle(w);
    json_array_clear(w->writes);
    return 0;
}

static void assert_has_members(const struct world *w, size_t count)
{
    assert_int_equal(json_object_size(members(w)), count);
    assert_int_equal(json_object_size(w->stored[KIND_POD]), count);
    assert_int_equal(json_object_size(w->stored[KIND_CLAIM]), count);
    each_field(name, member, members(w))
        assert_true(true_at(member, "synced"));
    assert_int_equal(integer_at(w->database, "outages"), 0);
}

static void assert_stalls(struct world *w, json_t *spec_patch, const char *message)
{
    world_edit(w, spec_patch);
    world_run(w, 10 * SECONDS);
    assert_string_equal(string_at(world_condition(w, "Stalled"), "status"), "True");
    assert_contains(string_at(world_condition(w, "Stalled"), "message"), message);
}

static void it_is_short_and_includes_one_header(void **state)
{
    auto_buffer source = { 0 };
    assert_true(read_file(SOURCE_DIR "/tests/unit/worker/engines/toy/toy.c", 1 << 20, &source,
                          &(struct error){ 0 }));
    int lines = 0;
    for (char *rest = source.data, *line; (line = strsep(&rest, "\n")); lines++)
        if (contains(line, "#include"))
            assert_string_equal(line, "#include \"drover/engine.h\"");
    assert_in_range(lines, 100, 299);
}

static void a_cluster_forms(void **state)
{
    struct world *w = *state;
    assert_has_members(w, 3);
    assert_string_equal(string_at(world_status(w), "endpoints", "client"),
                        "https://db.shop.svc:7000");
    assert_non_null(json_at(stored(w, KIND_SECRET, "db-client"), "data", "tls.key"));
    assert_non_null(stored(w, KIND_DISRUPTION_BUDGET, "db-member"));
    json_auto_t *record = world_record(w);
    assert_true(true_at(record, "initialised"));
    assert_contains(string_at(record, "facts", "founders"), "db-member-2.db-member-peer.shop");
}

static void it_scales_both_ways_and_restarts_no_pod(void **state)
{
    struct world *w = *state;
    w->restarts_after_requests = true;
    world_edit(w, json_make("{components: {member: {replicas: 5}}}"));
    world_settle(w);
    assert_has_members(w, 5);
    world_edit(w, json_make("{components: {member: {replicas: 3}}}"));
    world_settle(w);
    assert_has_members(w, 3);
    for (int i = 0; i < 3; i++) {
        auto_free char *deletion = format("DELETE Pod db-member-%d", i);
        assert_int_equal(count_writes(w, deletion), 0);
    }
}

static void a_restart_takes_each_member_once_without_an_outage(void **state)
{
    struct world *w = *state;
    world_request(w, "Restart", NULL);
    world_settle(w);
    assert_int_equal(count_writes(w, "DELETE Pod"), 3);
    assert_has_members(w, 3);
}

static void a_setting_and_a_version_reach_the_pods(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{version: '1.2.0', toy: {largestValue: 99}}"));
    world_settle(w);
    each_field(name, pod, w->stored[KIND_POD]) {
        assert_string_equal(flag_of(pod, "--largest-value="), "99");
        assert_string_equal(string_at(main_container(pod), "image"), "registry.example/toy:v1.2.0");
    }
    assert_has_members(w, 3);
}

static void a_member_is_replaced(void **state)
{
    struct world *w = *state;
    world_request(w, "ReplaceMember", "db-member-1");
    world_settle(w);
    assert_int_equal(count_writes(w, "DELETE PersistentVolumeClaim data-db-member-1"), 1);
    assert_has_members(w, 3);
}

static void what_it_cannot_do_is_refused(void **state)
{
    struct world *w = *state;
    assert_stalls(w, json_make("{toy: {largestValue: 0}}"),
                  "spec.toy.largestValue: must be from 1");
    assert_stalls(w, json_make("{toy: null, version: '1.0.0'}"), "cannot read the data");
    assert_stalls(w,
                  json_make("{version: '1.1.0',"
                            " backup: {s3: {endpoint: 'https://s3', bucket: b, secretName: s}}}"),
                  "spec.backup: Toy has no backups");
    assert_int_equal(count_writes(w, "DELETE"), 0);
}

static void a_damaged_fact_stalls_the_cluster_and_is_named(void **state)
{
    struct world *w = *state;
    json_t *record = world_record(w);
    json_put(record, json_integer(3), "facts", "founders");
    world_put_record(w, record);
    assert_stalls(w, json_object(), "record.facts.founders: must be a string");
}

#define in_settled_world(test) cmocka_unit_test_setup_teardown(test, settled, end_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_short_and_includes_one_header),
        in_settled_world(a_cluster_forms),
        in_settled_world(it_scales_both_ways_and_restarts_no_pod),
        in_settled_world(a_restart_takes_each_member_once_without_an_outage),
        in_settled_world(a_setting_and_a_version_reach_the_pods),
        in_settled_world(a_member_is_replaced),
        in_settled_world(what_it_cannot_do_is_refused),
        in_settled_world(a_damaged_fact_stalls_the_cluster_and_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
