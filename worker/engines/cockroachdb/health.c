/* Healthy: every member is a live, active node, no other node is dead, and no range lacks a copy.
 */
#include "worker/engines/cockroachdb/cockroachdb.h"

#define LARGEST_METRICS (16 << 20)

struct survey {
    const json_t *nodes;
    double unavailable, underreplicated; /* ranges; each is counted by one node only */
    int members;
};

static struct outcome ask_metrics(struct pass *p, const struct member *m,
                                  const struct answer **answer)
{
    struct http_call call = { .port = COCKROACH_HTTP_PORT,
                              .path = "/_status/vars",
                              .reply_limit = LARGEST_METRICS,
                              .timeout = 5 * SECONDS };
    return pass_http(p, m, &call, answer);
}

/* NULL if it is healthy. A metric that is missing is unknown, never zero. */
static const char *judge_member(struct pass *p, struct survey *survey, const struct member *m,
                                const json_t *node)
{
    const struct answer *metrics;
    double unavailable, underreplicated;
    struct outcome asked = ask_metrics(p, m, &metrics);
    if (!is_done(asked))
        return asked.message;
    if (metrics->failure || metrics->status != 200)
        return textf("does not answer: %s", answer_summary(metrics));
    if (!cockroach_sum_metric(metrics->body, "ranges_unavailable", &unavailable) ||
        !cockroach_sum_metric(metrics->body, "ranges_underreplicated", &underreplicated))
        return "does not report its ranges";
    survey->unavailable += unavailable;
    survey->underreplicated += underreplicated;
    if (!node)
        return "has not joined";
    if (!cockroach_node_is(node, "active"))
        return textf("is %.20s", string_at(node, "membership"));
    return !cockroach_node_is_live(node) ? "is not live"
           : member_is_ready(m)          ? NULL
                                         : "is not ready";
}

static void judge_members(struct pass *p, struct survey *survey, struct health *health)
{
    each_component(c, cluster_of(p)) {
        each_member(m, c) {
            if (!member_wants_pod(m))
                continue;
            const json_t *node = cockroach_node_of(survey->nodes, m);
            const char *fault = judge_member(p, survey, m, node);
            survey->members++;
            if (fault)
                health_complain(health, "%s %s", m->name, fault);
            struct member_health *noted = health_note_member(health, m);
            noted->id = string_at(node, "id");
            noted->healthy = !fault;
            noted->lost = cockroach_node_is(node, "decommissioned");
            noted->reborn = noted->id && m->id && !equal(noted->id, m->id);
            noted->findings->leaving = cockroach_node_is(node, "decommissioning");
        }
    }
}

static void judge_cluster(const struct survey *survey, struct health *health)
{
    each_element(node, survey->nodes) {
        if (cockroach_node_is(node, "decommissioning"))
            health_complain(health, "node %s is decommissioning", string_at(node, "id"));
        if (cockroach_node_is(node, "active") && !cockroach_node_is_live(node))
            health_complain(health, "node %s is dead, and has not been decommissioned",
                            string_at(node, "id"));
    }
    /* A lone node never has enough copies. */
    if (survey->underreplicated > 0 && survey->members > 1)
        health_complain(health, "%.0f ranges lack a copy", survey->underreplicated);
    if (survey->unavailable > 0) {
        health->availability = UNAVAILABLE;
        health->problem = textf("%.0f ranges have no quorum", survey->unavailable);
    }
}

static const struct member *any_ready_member(const struct cluster *cluster)
{
    const struct member *contact = cockroach_contact(cluster, NULL);
    each_component(c, cluster)
        each_member(m, c)
            if (!contact && member_is_ready(m) && member_is_reachable(m))
                contact = m;
    return contact;
}

struct outcome cockroach_observe(struct pass *p, struct health *health)
{
    /* A node that is not ready takes no SQL, and before `init` it leaves a client hanging. */
    const struct member *contact = any_ready_member(cluster_of(p));
    if (!contact) {
        health->availability = UNAVAILABLE;
        health_complain(health, "no node is ready");
        return DONE;
    }

    struct survey survey = { 0 };
    const struct answer *listing, *metrics;
    struct outcome asked = DONE;
    each_component(c, cluster_of(p))
        each_member(m, c)
            if (member_wants_pod(m))
                asked = combine(asked, ask_metrics(p, m, &metrics));
    TRY(cockroach_list_nodes(p, contact, &survey.nodes, &listing));
    TRY(asked);

    /* The listing is a query, so an answer shows that the system ranges have quorum. */
    if (!survey.nodes) {
        health->availability =
            listing->status && !listing->failure ? UNAVAILABLE : AVAILABILITY_UNKNOWN;
        health_complain(health, "%s cannot list the nodes: %s", contact->name,
                        answer_summary(listing));
        return DONE;
    }
    health->availability = AVAILABLE;
    if (!has_ready_member(component_of(cluster_of(p), &cockroach_node)))
        health->outage = "no node behind the cluster's Service is ready";
    judge_members(p, &survey, health);
    judge_cluster(&survey, health);
    return DONE;
}
