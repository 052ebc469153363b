/* Healthy: the voters are exactly our members, all follow one leader, and a read gets through. */
#include "worker/engines/etcd/etcd.h"
#include "worker/steps/steps.h"

struct survey {
    const struct component *component;
    struct etcd_reply *statuses;  /* by member */
    const char *cluster_id;       /* as on the wire */
    const struct member *witness; /* one that knows a leader; the leader itself if it answers */
    const char *leader;
};

/* Every member repeats every alarm, as "memberID:7 alarm:CORRUPT", among its own errors. */
static const char *find_error(const json_t *status, const char *part, bool is_alarm)
{
    each_element(error, json_at(status, "errors"))
        if (contains(json_string_value(error), part) &&
            contains(json_string_value(error), "alarm:") == is_alarm)
            return json_string_value(error);
    return NULL;
}

static bool is_corrupt(struct pass *p, const json_t *status)
{
    const char *id = string_at(status, "header", "member_id");
    const char *alarm = find_error(status, "CORRUPT", true);
    return id && contains(alarm, textf(p->cluster, "memberID:%s ", id));
}

static int64_t number_at(const json_t *object, const char *key)
{
    int64_t number = 0;
    parse_int64(string_at(object, key), &number);
    return number;
}

static enum verdict ask_everyone(struct pass *p, struct survey *survey)
{
    const struct component *c = survey->component;
    bool all_answered = true;
    survey->statuses = keep_zeroed(p->cluster, c->member_count, sizeof(struct etcd_reply));
    each_member(m, c)
        all_answered &= etcd_call(p, m, "maintenance/status", json_object(),
                                  &survey->statuses[m - c->members]) == STEP_DONE;
    if (!all_answered)
        return STEP_WAIT;

    survey->cluster_id = etcd_id_for_wire(p, string_at(p->cluster->record, "databaseId"));
    each_member(m, c) {
        const json_t *status = survey->statuses[m - c->members].body;
        const char *id = string_at(status, "header", "cluster_id"),
                   *leader = string_at(status, "leader");
        if (!id || !leader || true_at(status, "isLearner") ||
            (survey->cluster_id && !equal(id, survey->cluster_id)))
            continue;
        survey->cluster_id = id;
        if (!survey->witness || equal(leader, string_at(status, "header", "member_id"))) {
            survey->witness = m;
            survey->leader = leader;
        }
    }
    return STEP_DONE;
}

/* NULL if it is a healthy voter. */
static const char *judge_member(struct pass *p, const struct survey *survey, const struct member *m)
{
    const struct etcd_reply *reply = &survey->statuses[m - survey->component->members];
    const json_t *status = reply->body;
    if (!status)
        return textf(p->cluster, "does not answer: %s", reply->error);
    if (survey->cluster_id && !equal(string_at(status, "header", "cluster_id"), survey->cluster_id))
        return "belongs to another etcd cluster";
    if (is_corrupt(p, status))
        return "is corrupt";
    if (find_error(status, "", false))
        return textf(p->cluster, "reports %.200s", find_error(status, "", false));
    if (!survey->leader || !equal(string_at(status, "leader"), survey->leader))
        return "does not follow the leader";
    return true_at(status, "isLearner") ? "is still a learner" : NULL;
}

static void judge_members(struct pass *p, const struct survey *survey, struct health *health)
{
    each_member(m, survey->component) {
        const json_t *status = survey->statuses[m - survey->component->members].body;
        const char *id = string_at(status, "header", "member_id"),
                   *fault = judge_member(p, survey, m);
        if (!member_wants_pod(m))
            continue;
        if (fault)
            health_complain(p, health, "%s %s", m->name, fault);
        if (find_error(status, "CORRUPT", true))
            health_complain(p, health, "the corruption alarm is raised");
        if (find_error(status, "NOSPACE", true))
            health->warning =
                "the space alarm is raised, so writes fail; delete keys or raise spec.etcd.quota";
        health_note_member(
            health, m,
            json_make("{id: %s, healthy: %p, leader: %p, lost: %p, size: %ld, used: %ld}",
                      etcd_id_for_people(p, id), json_boolean(!fault),
                      id && equal(id, survey->leader) ? json_true() : NULL,
                      is_corrupt(p, status) ? json_true() : NULL, number_at(status, "dbSize"),
                      number_at(status, "dbSizeInUse")));
    }
}

static void judge_membership(struct pass *p, const struct component *c, const json_t *list,
                             struct health *health)
{
    size_t known = 0;
    each_member(m, c) {
        known += etcd_entry_of(list, m) != NULL;
        if (m->state == MEMBER_ACTIVE && !etcd_entry_of(list, m))
            health_complain(p, health, "%s is not in etcd's member list", m->name);
    }
    if (known != json_array_size(json_at(list, "members")))
        health_complain(p, health,
                        "etcd has a member that Drover did not add; remove it with etcdctl");
}

static bool anyone_answers(const struct survey *survey)
{
    for (int i = 0; i < survey->component->member_count; i++)
        if (survey->statuses[i].body)
            return true;
    return false;
}

/* Status and the member list are answered without quorum too: only a read proves it. */
static enum verdict read_through_quorum(struct pass *p, const struct member *m,
                                        struct etcd_reply *reply)
{
    return etcd_call(p, m, "kv/range", json_make("{key: AA==}"), reply);
}

static bool is_near(int64_t now, int64_t before)
{
    return llabs(now - before) <= before / 10;
}

/* The leader has every alarm. The others are Ready only while a read gets through them. */
enum verdict etcd_confirm(struct pass *p, const struct health *last)
{
    const struct member *leader = NULL;
    each_member(m, component_of(p->cluster, &etcd_member)) {
        if (!member_is_ready(m))
            return STEP_FAILED;
        leader = health_says(last, m, "leader") ? m : leader;
    }
    if (!leader || last->warning)
        return STEP_FAILED;
    /* One after the other, so that they share a connection. */
    struct etcd_reply status, read, list;
    TRY(etcd_call(p, leader, "maintenance/status", json_object(), &status));
    const json_t *known = json_at(last->members, leader->name);
    if (!equal(etcd_id_for_people(p, string_at(status.body, "leader")), string_at(known, "id")) ||
        json_array_size(json_at(status.body, "errors")) ||
        !is_near(number_at(status.body, "dbSize"), integer_at(known, "size")) ||
        !is_near(number_at(status.body, "dbSizeInUse"), integer_at(known, "used")))
        return STEP_FAILED;
    TRY(read_through_quorum(p, leader, &read));
    TRY(etcd_call(p, leader, "cluster/member/list", json_object(), &list));
    struct health membership = { 0 };
    judge_membership(p, leader->component, list.body, &membership);
    return read.body && !membership.problem ? STEP_DONE : STEP_FAILED;
}

enum verdict etcd_observe(struct pass *p, struct health *health)
{
    struct survey survey = { .component = component_of(p->cluster, &etcd_member) };
    TRY(ask_everyone(p, &survey));
    if (!anyone_answers(&survey)) {
        bool any_ready = false;
        each_member(m, survey.component)
            any_ready |= member_is_ready(m);
        if (!any_ready && p->cluster->initialised)
            health->availability = UNAVAILABLE;
        const struct member *m = reachable_member(p->cluster, NULL);
        m = m ? m : survey.component->members;
        health_complain(p, health, "%s %s", m->name, judge_member(p, &survey, m));
        return STEP_DONE;
    }
    health->availability = UNAVAILABLE;
    if (!survey.witness) {
        health_complain(p, health, "no member knows a leader");
        judge_members(p, &survey, health);
        return STEP_DONE;
    }

    struct etcd_reply read, list;
    enum verdict reading = read_through_quorum(p, survey.witness, &read);
    TRY(etcd_call(p, survey.witness, "cluster/member/list", json_object(), &list));
    TRY(reading);
    /* With etcd's own authentication on, being turned away still comes after the quorum read. */
    bool turned_away =
        contains(read.error, "user name is empty") || contains(read.error, "permission denied");
    bool is_alarmed = contains(read.error, "corrupt");
    if (read.body || turned_away || is_alarmed)
        health->availability = AVAILABLE;
    else
        health_complain(p, health, "a read fails: %s", read.error);
    health->database_id = etcd_id_for_people(p, survey.cluster_id);
    judge_members(p, &survey, health);
    each_member(m, survey.component) {
        bool is_empty_handed;
        TRY(etcd_is_turned_away(p, m, &is_empty_handed));
        if (is_empty_handed)
            json_put(health->members, json_true(), m->name, "lost");
    }
    if (list.body)
        judge_membership(p, survey.component, list.body, health);
    else if (!turned_away)
        health_complain(p, health, "the member list cannot be read: %s", list.error);
    return STEP_DONE;
}
