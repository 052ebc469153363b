/*
 * etcd's membership rules.
 *
 *   database: {next, leader, corrupt, members: {pod name: {id, learner, started, misses}}}
 *   disk:     {id}
 */
#include "tests/unit/pipeline/world.h"

static json_t *members(const struct world *w)
{
    return json_at(w->database, "members");
}

static const char *name_with_id(const struct world *w, const char *id)
{
    each_field(name, member, members(w))
        if (id && equal(string_at(member, "id"), id))
            return name;
    return NULL;
}

static bool is_up(struct world *w, const char *name)
{
    const json_t *pod = stored(w, KIND_POD, name);
    return pod_runs(pod) && name_with_id(w, string_at(disk_of(w, pod), "id"));
}

struct votes {
    int all, up, learners;
};

static struct votes count_votes(struct world *w, const char *without)
{
    struct votes votes = { 0 };
    each_field(name, member, members(w)) {
        bool votes_here = !true_at(member, "learner") && !equal(name, without);
        votes.all += votes_here;
        votes.up += votes_here && is_up(w, name);
        votes.learners += true_at(member, "learner");
    }
    return votes;
}

static const char *leader(struct world *w)
{
    struct votes votes = count_votes(w, NULL);
    const char *current = string_at(w->database, "leader");
    if (votes.up <= votes.all / 2)
        return NULL;
    if (current && is_up(w, current) && !true_at(members(w), current, "learner"))
        return current;
    each_field(name, member, members(w))
        if (is_up(w, name) && !true_at(member, "learner"))
            return name;
    return NULL;
}

/* "scheme://NAME.domain:port" */
static char *name_in_url(const char *url)
{
    const char *host = strstr(url, "//") + 2;
    return xstrndup(host, strcspn(host, "."));
}

static void add_member(struct world *w, const char *url, bool learner)
{
    auto_free char *name = name_in_url(url);
    int64_t id = integer_at(w->database, "next") + 101;
    json_put(w->database, json_integer(id - 100), "next");
    json_put(w->database,
             json_make("{id: '%ld', url: %s, learner: %p}", id, url, json_boolean(learner)),
             "members", name);
}

/* At its worst: all who saw a peer restart count it as down until they restart themselves. */
static void note_restart(struct world *w, const char *name)
{
    each_field(other, member, members(w))
        if (equal(other, name))
            json_object_del(member, "misses");
        else if (is_up(w, other))
            json_put(member, json_true(), "misses", string_at(members(w), name, "id"));
}

static bool misses_a_voter(struct world *w, const json_t *self, const char *except_id)
{
    each_field(name, member, members(w))
        if (true_at(self, "misses", string_at(member, "id")) && !true_at(member, "learner") &&
            !equal(string_at(member, "id"), except_id))
            return true;
    return false;
}

static bool start(struct world *w, const json_t *pod)
{
    const json_t *config = json_at(stored(w, KIND_CONFIG_MAP, "db-member"), "data");
    json_t *disk = disk_of(w, pod);
    const char *known_as = name_with_id(w, string_at(disk, "id"));
    json_put(w->logs, NULL, name_of(pod));
    if (true_at(w->database, "held", name_of(pod)))
        return false;
    if (config && known_as)
        note_restart(w, known_as);
    if (!config || json_at(disk, "id"))
        return config && known_as;

    bool is_founder = equal(string_at(config, "ETCD_INITIAL_CLUSTER_STATE"), "new");
    bool founds = is_founder && !members(w);
    auto_free char *list = xstrdup(string_at(config, "ETCD_INITIAL_CLUSTER"));
    size_t listed = 0;
    for (char *rest = list, *entry; (entry = strsep(&rest, ",")); listed++)
        if (founds)
            add_member(w, strchr(entry, '=') + 1, false);
    json_t *member = json_at(members(w), name_of(pod));
    if (is_founder && (!member || true_at(member, "started") || true_at(member, "learner")))
        world_fail(w, "%s would found a second cluster", name_of(pod));
    auto_free char *own_entry = format("%s=", name_of(pod));
    if (!contains(string_at(config, "ETCD_INITIAL_CLUSTER"), own_entry)) {
        json_put(w->logs, json_string("couldn't find local name"), name_of(pod));
        return false;
    }
    if (!member || listed != json_object_size(members(w)))
        return false;
    if (true_at(member, "started") && !true_at(member, "learner"))
        world_fail(w, "%s would vote under its old id without its data", name_of(pod));
    json_put(member, json_true(), "started");
    json_put(disk, json_share(json_at(member, "id")), "id");
    return true;
}

static bool is_ready(struct world *w, const json_t *pod)
{
    return leader(w) && is_up(w, name_of(pod)) && !true_at(members(w), name_of(pod), "learner");
}

static void tick(struct world *w)
{
    each_field(name, pod, w->stored[KIND_POD])
        if (pod_runs(pod) && !is_up(w, name))
            pod_exit(w, pod); /* removed */
}

static json_t *member_list(const struct world *w)
{
    json_t *list = json_array();
    each_field(name, member, members(w))
        json_array_append_new(list, json_make("{ID: %s, peerURLs: [%s], isLearner: %p}",
                                              string_at(member, "id"), string_at(member, "url"),
                                              json_share(json_at(member, "learner"))));
    return json_make("{members: %p}", list);
}

/* NULL: refused. */
static json_t *change_members(struct world *w, const char *verb, const json_t *body)
{
    auto_free char *name = xstrdup(name_with_id(w, string_at(body, "ID")));
    struct votes votes = count_votes(w, name);
    if (equal(verb, "add") && votes.up == votes.all && !votes.learners) {
        if (!true_at(body, "isLearner"))
            world_fail(w, "a member is added as a voter");
        add_member(w, json_string_value(json_array_get(json_at(body, "peerURLs"), 0)), true);
    } else if (equal(verb, "promote") && name && is_up(w, name)) {
        json_put(members(w), json_false(), name, "learner");
    } else if (equal(verb, "remove") && name && votes.up > votes.all / 2) {
        json_object_del(members(w), name);
    } else {
        return NULL;
    }
    return member_list(w);
}

static json_t *answer(struct world *w, const char *name, const char *path, const json_t *body)
{
    const json_t *self = json_at(members(w), name);
    const char *corrupt = string_at(w->database, "corrupt");
    if (equal(path, "maintenance/status"))
        return json_make(
            "{header: {cluster_id: '7', member_id: %s}, leader: %s, isLearner: %p, errors: %p}",
            string_at(self, "id"), leader(w) ? string_at(members(w), leader(w), "id") : NULL,
            json_share(json_at(self, "learner")),
            corrupt ? json_make("['memberID:%s alarm:CORRUPT ']", corrupt) : NULL);
    if (true_at(self, "learner"))
        return NULL;
    if (equal(path, "cluster/member/list"))
        return member_list(w);
    if (!leader(w))
        return NULL;
    if ((equal(path, "cluster/member/add") || equal(path, "cluster/member/remove")) &&
        misses_a_voter(w, self, string_at(body, "ID")))
        return NULL;
    if (starts_with(path, "cluster/member/"))
        return change_members(w, path + strlen("cluster/member/"), body);
    if (equal(string_at(body, "action"), "GET"))
        return json_make("{alarms: [%p]}",
                         corrupt ? json_make("{alarm: CORRUPT, memberID: %s}", corrupt) : NULL);
    if (equal(string_at(body, "action"), "DEACTIVATE") &&
        equal(string_at(body, "memberID"), corrupt))
        json_put(w->database, NULL, "corrupt");
    if (equal(path, "maintenance/transfer-leadership"))
        json_put(w->database, json_string(name_with_id(w, string_at(body, "targetID"))), "leader");
    return json_object();
}

static void call(struct world *w, const json_t *pod, const struct request *request,
                 struct model_reply *reply)
{
    if (!is_up(w, name_of(pod)))
        return;
    json_auto_t *body = json_parse(span_of(request->body), NULL);
    json_auto_t *result = answer(w, name_of(pod), request->path + strlen("/v3/"), body);
    auto_free char *text = json_text(result);
    reply->status = result ? 200 : 503;
    buffer_add_text(&reply->body,
                    result ? text : "{\"message\":\"etcdserver: unhealthy cluster\"}");
}

static bool needs_disk(struct world *w, const json_t *disk)
{
    return name_with_id(w, string_at(disk, "id"));
}

static bool can_lose_disk(struct world *w)
{
    struct votes votes = count_votes(w, NULL);
    return votes.all >= 3 && votes.up == votes.all && !votes.learners;
}

const struct model etcd_model = {
    .spec = "{\"engine\": \"etcd\", \"version\": \"3.5.32\"}",
    .versions = (const char *const[]){ "3.5.32", "3.6.11", "3.6.18", NULL },
    .scalable = (const struct scalable[]){ { "member", 1, 5 }, { 0 } },
    .start = start,
    .is_ready = is_ready,
    .tick = tick,
    .call = call,
    .needs_disk = needs_disk,
    .can_lose_disk = can_lose_disk,
};
