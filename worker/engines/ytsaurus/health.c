/*
 * Healthy: every master is active under one leader, no vital chunk is lost, every node is online
 * and every bundle is good. A Ready pod proves none of it.
 */
#include "worker/engines/ytsaurus/ytsaurus.h"

#define LEAST_UPLOADED_COPIES 2 /* a writer's default */

static const char *const fatal_faults[] = { "lost_vital", "quorum_missing" };

/* NULL if it leads or follows. */
static const char *judge_master(const struct answer *answer, const json_t *hydra)
{
    const char *state = string_at(hydra, "state");
    if (!state)
        return textf("does not answer: %s", answer_summary(answer));
    if (!true_at(hydra, "active") || !(equal(state, "leading") || equal(state, "following")))
        return textf("is not active; its state is %.40s", state);
    return NULL;
}

static struct member_health *note_member(struct health *health, const struct member *m, bool is_up)
{
    struct member_health *noted = health_note_member(health, m);
    noted->id = yt_address(m);
    noted->healthy = is_up;
    return noted;
}

/* Each is asked itself, since during initialisation and upgrades there is no proxy. */
static struct outcome observe_masters(struct pass *p, struct health *health)
{
    const struct component *c = component_of(cluster_of(p), &yt_master);
    const struct http_call call = { .port = yt_monitoring_port(c->role),
                                    .path = YT_HYDRA_PATH,
                                    .plain = true };
    const struct answer **answers = keep_zeroed(c->member_count, sizeof(void *));
    struct outcome asked = DONE;
    each_member(m, c)
        asked = combine(asked, pass_http(p, m, &call, &answers[m - c->members]));
    TRY(asked);

    int leaders = 0, active = 0, read_only = 0, running = 0;
    each_member(m, c) {
        const struct answer *answer = answers[m - c->members];
        const json_t *hydra = answer->status == 200 ? answer_json(answer) : NULL;
        const char *fault = judge_master(answer, hydra);
        bool leads = !fault && equal(string_at(hydra, "state"), "leading");
        if (hydra)
            health->availability = UNAVAILABLE;
        if (!hydra && yt_may_be_at_gate(m)) /* the cause of whatever the others complain of */
            health->problem =
                textf("%s has lost its disk, and starts once a majority of the masters is "
                      "active without it; if none can be, restore their disks",
                      m->name);
        if (fault)
            health_complain(health, "%s %s", m->name, fault);
        running += member_is_reachable(m) && (hydra || !yt_may_be_at_gate(m));
        leaders += leads;
        active += !fault;
        read_only += !fault && true_at(hydra, "read_only");
        note_member(health, m, !fault)->leader = leads;
    }
    if (cluster_of(p)->initialised && running <= c->member_count / 2)
        health->availability = UNAVAILABLE;
    if (leaders != 1)
        health_complain(health, "%d masters lead", leaders);
    if (read_only)
        health_complain(health, "the masters are read-only");
    health->findings->has_quorum = leaders == 1 && active > c->member_count / 2;
    health->findings->is_read_only = read_only;
    return DONE;
}

/* A node stays online until its lease ends, so the entry may speak of its previous pod. */
bool yt_node_is_online(const struct member *m, const json_t *attributes)
{
    return member_is_reachable(m) && equal(string_at(attributes, "state"), "online") &&
           equal(string_at(attributes, "annotations", "k8s_pod_uid"), m->pod->uid);
}

static void judge_nodes(struct pass *p, const json_t *nodes, struct health *health)
{
    each_component(c, cluster_of(p)) {
        each_member(m, c) {
            if (!member_wants_pod(m) || !(yt_is_node(c->role) || c->role == &yt_discovery))
                continue;
            bool is_up = c->role == &yt_discovery
                             ? member_is_ready(m)
                             : yt_node_is_online(m, yt_attributes_of(nodes, yt_address(m)));
            if (!is_up && m->state == MEMBER_ACTIVE)
                health_complain(health, "%s is not online", m->name);
            note_member(health, m, is_up);
        }
    }
}

static json_t *count_of(const char *fault)
{
    return json_make("{path: '//sys/%s_chunks/@count'}", fault);
}

/* NULL if there are none. */
static const char *judge_chunks(const char *kind, const struct yt_reply *count)
{
    if (!json_is_integer(count->value))
        return textf("//sys/%s_chunks cannot be counted: %s", kind,
                     count->error ? count->error : "the reply is no number");
    long number = json_integer_value(count->value);
    return number ? textf("//sys/%s_chunks lists %ld", kind, number) : NULL;
}

struct outcome yt_require_no_chunks(struct pass *p, const char *const *faults)
{
    for (; *faults; faults++) {
        struct yt_reply count;
        TRY(yt_try(p, "get", count_of(*faults), &count));
        const char *fault = judge_chunks(*faults, &count);
        if (fault)
            return waiting(REASON_UNHEALTHY, "%s", fault);
    }
    return DONE;
}

static void judge_bundles(const struct yt_reply *bundles, struct health *health)
{
    if (bundles->error)
        health_complain(health, "the tablet cell bundles cannot be read: %s", bundles->error);
    each_element(bundle, bundles->value)
        if (!equal(string_at(bundle, "$attributes", "health"), "good"))
            health_complain(health, "tablet cell bundle %.100s is not in good health",
                            yt_item_name(bundle));
}

struct survey {
    struct yt_reply lock, nodes, bundles, alerts, chunks[ARRAY_LEN(fatal_faults)];
    struct outcome asked;
};

static void ask(struct pass *p, struct survey *survey, const char *command, json_t *parameters,
                struct yt_reply *reply)
{
    survey->asked = combine(survey->asked, yt_try(p, command, parameters, reply));
}

/* All at once. */
static struct outcome ask_proxy(struct pass *p, struct survey *survey)
{
    ask(p, survey, "exists", json_make("{path: '//sys/@provision_lock'}"), &survey->lock);
    ask(p, survey, "list",
        json_make("{path: '//sys/cluster_nodes', attributes: [state, annotations]}"),
        &survey->nodes);
    for (size_t i = 0; i < ARRAY_LEN(fatal_faults); i++)
        ask(p, survey, "get", count_of(fatal_faults[i]), &survey->chunks[i]);
    if (replicas_of(cluster_of(p), &yt_tablet_node))
        ask(p, survey, "list",
            json_make("{path: '//sys/tablet_cell_bundles', attributes: [health]}"),
            &survey->bundles);
    if (replicas_of(cluster_of(p), &yt_scheduler))
        ask(p, survey, "get", json_make("{path: '//sys/scheduler/@alerts'}"), &survey->alerts);
    return survey->asked;
}

/* Why the cluster is of no use although its masters have quorum; NULL if it is. */
static const char *why_unusable(const struct survey *survey)
{
    const char *error = survey->lock.error ? survey->lock.error : survey->nodes.error;
    if (error)
        return textf("the HTTP API fails: %s", error);
    if (!json_is_false(survey->lock.value))
        return "the provision lock is back, so the masters may have lost their data; restore "
               "their disks, since Drover never removes the lock again";
    return NULL;
}

static int count_healthy(const struct pass *p, const struct health *health, const struct role *role)
{
    int count = 0;
    each_component(c, cluster_of(p))
        each_member(m, c)
            count += c->role == role && health_of(health, m)->healthy;
    return count;
}

/* Why a client cannot both read and write, although Drover's commands are taken; else NULL. */
static const char *find_outage(struct pass *p, const struct health *health)
{
    if (!has_ready_member(component_of(cluster_of(p), &yt_http_proxy)))
        return "no HTTP proxy behind the cluster's Service is ready";
    if (health->findings->is_read_only)
        return "the masters are read-only";
    int online = count_healthy(p, health, &yt_data_node);
    int needed = MIN(cluster_of(p)->settings->replication_factor, LEAST_UPLOADED_COPIES);
    return online < needed ? textf("%d data nodes are online, and a write needs %d", online, needed)
                           : NULL;
}

struct outcome yt_observe(struct pass *p, struct health *health)
{
    TRY(observe_masters(p, health));
    if (!cluster_of(p)->initialised)
        health_complain(health, "the cluster has yet to be initialised");
    if (!cluster_of(p)->initialised || !health->findings->has_quorum)
        return DONE;

    struct survey survey = { 0 };
    TRY(ask_proxy(p, &survey));
    const char *fault = why_unusable(&survey);
    if (fault) {
        health->problem = fault;
        return DONE;
    }
    health->availability = AVAILABLE;
    judge_nodes(p, survey.nodes.value, health);
    health->outage = find_outage(p, health);
    for (size_t i = 0; i < ARRAY_LEN(fatal_faults); i++)
        if ((fault = judge_chunks(fatal_faults[i], &survey.chunks[i])))
            health_complain(health, "%s", fault);
    judge_bundles(&survey.bundles, health);
    const char *alert = string_at(json_array_get(survey.alerts.value, 0), "message");
    if (alert)
        health->warning = textf("the scheduler has an alert: %.300s", alert);
    return DONE;
}
