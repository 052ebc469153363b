/* Healthy: the voters are exactly our members, all follow one leader, and a read gets through. */
#include "worker/engines/etcd/etcd.h"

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

static struct outcome ask_everyone(struct pass *p, struct survey *survey)
{
    const struct component *c = survey->component;
    bool all_answered = true;
    survey->statuses = keep_zeroed(c->member_count, sizeof(struct etcd_reply));
    each_member(m, c)
        all_answered &= etcd_call(p, m, "maintenance/status", json_object(),
                                  &survey->statuses[m - c->members]) == DONE;
    if (!all_answered)
        return STEP_WAIT;

    survey->cluster_id = etcd_id_for_wire(p, string_at(cluster_of(p)->record, "databaseId"));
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
    return DONE;
}

/* NULL if it is a healthy voter. */
static const char *judge_member(struct pass *p, const struct survey *survey, const struct member *m)
{
    const struct etcd_reply *reply = &survey->statuses[m - survey->component->members];
    const json_t *status = reply->body;
    if (!status)
        return textf("does not answer: %s", reply->error);
    if (survey->cluster_id && !equal(string_at(status, "header", "cluster_id"), survey->cluster_id))
        return "belongs to another etcd cluster";
    if (find_error(status, "", false))
        return textf("reports %.200s", find_error(status, "", false));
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
        if (!fault && find_error(status, "CORRUPT", true))
            json_put(health->facts, json_true(), "corrupt");
        if (!fault && find_error(status, "NOSPACE", true))
            json_put(health->facts, json_true(), "full");
        health_note_member(health, m,
                           json_make("{id: %s, healthy: %p, leader: %p, size: %ld, used: %ld}",
                                     etcd_id_for_people(p, id), json_boolean(!fault),
                                     id && equal(id, survey->leader) ? json_true() : NULL,
                                     etcd_number(status, "dbSize"),
                                     etcd_number(status, "dbSizeInUse")));
    }
}

static bool is_crowded(const struct component *c, const json_t *status)
{
    return (double)etcd_number(status, "dbSize") >= ETCD_CROWDED * etcd_quota(c);
}

static struct outcome judge_space(struct pass *p, const struct survey *survey,
                                  struct health *health)
{
    const struct component *c = survey->component;
    bool is_full = true_at(health->facts, "full");
    int64_t revision = 0;
    each_member(m, c) {
        const json_t *status = survey->statuses[m - c->members].body;
        revision = MAX(revision, etcd_number(json_at(status, "header"), "revision"));
        if (is_crowded(c, status))
            health->warning = textf(
                "the database takes over 80%% of its quota of %.0f MiB; delete keys, or raise "
                "spec.etcd.quota and the memory limit",
                etcd_quota(c) / 0x1p20);
        double quota = (double)etcd_number(status, "dbSizeQuota"); /* from 3.6 on */
        if (is_full && status && quota <= 0)
            TRY(etcd_metric(p, m, "etcd_server_quota_backend_bytes", &quota));
        if (is_full && quota > 0)
            json_put(health->members, json_integer((json_int_t)quota), m->name, "quota");
    }
    if (is_full) {
        json_put(health->facts, json_integer(revision), "revision");
        health->outage =
            "the space alarm is raised, so writes fail; delete keys or raise spec.etcd.quota";
    }
    return DONE;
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

static bool is_near(int64_t now, int64_t before)
{
    return llabs(now - before) <= before / 10;
}

/* The leader has every alarm. The others are Ready only while a read gets through them. */
struct outcome etcd_confirm(struct pass *p, const struct health *last)
{
    const struct member *leader = NULL;
    each_member(m, component_of(cluster_of(p), &etcd_member)) {
        if (!member_is_ready(m))
            return STEP_FAILED;
        leader = health_says(last, m, "leader") ? m : leader;
    }
    if (!leader || last->warning || true_at(last->facts, "authenticates"))
        return STEP_FAILED;
    /* One after the other, so that they share a connection. */
    struct etcd_reply status, read, list;
    TRY(etcd_call(p, leader, "maintenance/status", json_object(), &status));
    const json_t *known = json_at(last->members, leader->name);
    if (!equal(etcd_id_for_people(p, string_at(status.body, "leader")), string_at(known, "id")) ||
        json_array_size(json_at(status.body, "errors")) ||
        is_crowded(leader->component, status.body) ||
        !is_near(etcd_number(status.body, "dbSize"), integer_at(known, "size")) ||
        !is_near(etcd_number(status.body, "dbSizeInUse"), integer_at(known, "used")))
        return STEP_FAILED;
    TRY(etcd_read_through_quorum(p, leader, &read));
    TRY(etcd_call(p, leader, "cluster/member/list", json_object(), &list));
    struct health membership = { 0 };
    judge_membership(p, leader->component, list.body, &membership);
    return read.body && read.access == ACCESS_OPEN && !membership.problem ? DONE : STEP_FAILED;
}

static bool any_is_ready(const struct component *c)
{
    each_member(m, c)
        if (member_is_ready(m))
            return true;
    return false;
}

static const char *note_access(struct pass *p, const struct etcd_reply *reply,
                               struct health *health)
{
    const char *why = etcd_why_locked_out(cluster_of(p), reply->access);
    if (why)
        json_put(health->facts, json_integer(reply->access), "access");
    return why;
}

/* Ready pods that do not answer us may still serve their clients, so then we cannot tell. */
static void judge_silence(struct pass *p, const struct survey *survey, struct health *health)
{
    const struct component *c = survey->component;
    const struct member *m = reachable_member(cluster_of(p), NULL);
    m = m ? m : c->members;
    if (!any_is_ready(c) && cluster_of(p)->initialised)
        health->availability = UNAVAILABLE;
    const char *why = note_access(p, &survey->statuses[m - c->members], health);
    if (why)
        health_complain(p, health, "%s", why);
    health_complain(p, health, "%s %s", m->name, judge_member(p, survey, m));
}

/* Being turned away, or told of the alarm, comes only after the quorum has been asked. */
static bool proves_quorum(const struct etcd_reply *read)
{
    return read->body || read->access == ACCESS_NO_ROLE || read->access == ACCESS_NO_USER ||
           contains(read->error, "corrupt");
}

/* The witness may be busy, say defragmenting, while another member serves. */
static struct outcome read_anywhere(struct pass *p, const struct survey *survey,
                                    struct etcd_reply *read)
{
    TRY(etcd_read_through_quorum(p, survey->witness, read));
    each_member(m, survey->component)
        if (!proves_quorum(read) && m != survey->witness && !judge_member(p, survey, m))
            return etcd_read_through_quorum(p, m, read);
    return DONE;
}

static struct outcome find_empty_members(struct pass *p, const struct component *c,
                                         struct health *health)
{
    each_member(m, c) {
        bool has_no_data;
        TRY(etcd_is_turned_away(p, m, &has_no_data));
        if (has_no_data)
            json_put(health->members, json_true(), m->name, "lost");
    }
    return DONE;
}

/* What keeps clients out though there is quorum. The last to be set is the one that is told. */
static struct outcome judge_service(struct pass *p, const struct survey *survey,
                                    const struct etcd_reply *read, struct health *health)
{
    if (!any_is_ready(survey->component))
        health->outage = "no pod is Ready, so the Service leads nowhere";
    if (read->access == ACCESS_TOKEN)
        TRY(etcd_check_client_user(p, survey->witness, health));
    const char *why_locked_out = note_access(p, read, health);
    health->outage = why_locked_out ? why_locked_out : health->outage;
    TRY(judge_space(p, survey, health));
    if (true_at(health->facts, "corrupt")) {
        health->outage = "the corruption alarm is raised, so etcd refuses its clients";
        health_complain(p, health, "the corruption alarm is raised");
    }
    return DONE;
}

struct outcome etcd_observe(struct pass *p, struct health *health)
{
    struct survey survey = { .component = component_of(cluster_of(p), &etcd_member) };
    json_put(health->facts, json_integer(pass_round_began(p)), "askedAt");
    TRY(ask_everyone(p, &survey));
    if (etcd_is_copy(cluster_of(p))) /* a pod that runs all the same may be part of the original */
        survey.witness = NULL;
    json_put(health->facts, json_share(json_at(last_health(p).facts, "comparison")), "comparison");
    if (!anyone_answers(&survey)) {
        judge_silence(p, &survey, health);
        return DONE;
    }
    health->availability = UNAVAILABLE;
    if (!survey.witness) {
        each_member(m, survey.component) {
            const json_t *status = survey.statuses[m - survey.component->members].body;
            if (status && survey.cluster_id &&
                !equal(string_at(status, "header", "cluster_id"), survey.cluster_id))
                json_put(health->facts, json_true(), "foreign");
        }
        if (!true_at(health->facts, "foreign"))
            health_complain(p, health, "no member knows a leader");
        judge_members(p, &survey, health);
        return DONE;
    }

    struct etcd_reply read, list;
    struct outcome reading = read_anywhere(p, &survey, &read);
    TRY(etcd_call(p, survey.witness, "cluster/member/list", json_object(), &list));
    TRY(reading);
    if (proves_quorum(&read))
        health->availability = AVAILABLE;
    else
        health_complain(p, health, "a read fails: %s", read.error);
    health->database_id = etcd_id_for_people(p, survey.cluster_id);
    judge_members(p, &survey, health);
    if (list.body)
        judge_membership(p, survey.component, list.body, health);
    else if (!etcd_why_locked_out(cluster_of(p), list.access))
        health_complain(p, health, "the member list cannot be read: %s", list.error);
    if (health->availability != AVAILABLE)
        return DONE;

    TRY(find_empty_members(p, survey.component, health));
    TRY(judge_service(p, &survey, &read, health));
    return etcd_compare(p, survey.statuses, list.body, health);
}
