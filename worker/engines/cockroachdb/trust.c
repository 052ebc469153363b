/*
 * CockroachDB takes any certificate that is named root or node for an administrator, and a CA that
 * the user provides signs such for other clusters too. From 24.1 on it can demand a whole subject.
 */

#include "worker/engines/cockroachdb/cockroachdb.h"

#define CONDITION "ClientsRestricted"
#define ADVICE "give both certificates an organization or unit that is this cluster's alone"

static bool can_demand_subjects(const struct cluster *cluster)
{
    return version_at_least(cluster->release.version, 24, 1, 0);
}

bool cockroach_has_subjects(const struct cluster *cluster)
{
    return cluster->facts->subjects && can_demand_subjects(cluster);
}

const struct subjects *cockroach_demanded_subjects(const struct cluster *cluster)
{
    bool are_demanded =
        cockroach_has_subjects(cluster) && cluster->revision >= COCKROACH_SAFE_REVISION;
    return are_demanded ? cluster->facts->subjects : NULL;
}

static struct outcome read_subject(struct pass *p, const struct certificate *certificate,
                                   const char **subject)
{
    struct credentials pair;
    TRY(read_credentials(p, certificate, &pair));
    *subject = is_preview(p) ? textf("<subject of spec.tls.%s>", certificate->provided)
                             : keep_text(pki_subject(pair.certificate));
    return DONE;
}

/* As every cluster's is, if it was made by CockroachDB's own tool or manual. */
static bool is_common(const char *subject)
{
    const char *rest = starts_with(subject, "O=Cockroach,") ? strchr(subject, ',') + 1 : subject;
    return !rest || !strpbrk(rest, ",+");
}

/* On the way from generated certificates, nodes of both kinds must accept each other. */
static bool all_have_restarted(struct pass *p)
{
    each_cluster_member(m, cluster_of(p))
        if (m->pod && (!sources_are_current(p) || member_is_outdated(p, m)))
            return false;
    return true;
}

static void report_trust(struct pass *p, bool are_common)
{
    const struct cluster *cluster = cluster_of(p);
    const char *cure = !can_demand_subjects(cluster) ? "upgrade to 24.1 or later"
                       : are_common                  ? ADVICE
                       : cluster->revision < COCKROACH_SAFE_REVISION
                           ? "the safety revision ends that"
                           : NULL;
    if (cure)
        pass_condition(p, CONDITION, false, "AnyCertificate",
                       textf("any certificate of the CA that is named root or node is an "
                             "administrator; %s",
                             cure));
    else
        pass_drop_condition(p, CONDITION);
}

static bool is_up_to_the_user(const struct cluster *cluster)
{
    const struct component *c = component_of(cluster, &cockroach_node);
    return flag_value(c, COCKROACH_NODE_FLAG) || flag_value(c, COCKROACH_ROOT_FLAG);
}

struct outcome cockroach_admit_own(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = cluster_of(p);
    if (cluster->tls != TLS_PROVIDED || is_up_to_the_user(cluster)) {
        pass_drop_condition(p, CONDITION);
        cluster->facts->subjects = NULL;
        return record_save(p);
    }
    const struct subjects *demanded = cockroach_demanded_subjects(cluster);
    struct subjects *given = keep_zeroed(1, sizeof(*given));
    TRY(read_subject(p, &cockroach_node_certificate, &given->node));
    TRY(read_subject(p, &cockroach_root_certificate, &given->root));
    bool are_common = !is_preview(p) && (is_common(given->node) || is_common(given->root));
    if (are_common && can_demand_subjects(cluster) && (!cluster->initialised || demanded))
        return stalled(
            REASON_BAD_CERTIFICATE,
            "spec.tls: the subjects %.100s and %.100s could be another cluster's; " ADVICE,
            given->node, given->root);
    report_trust(p, are_common);
    if (demanded && !(equal(given->node, demanded->node) && equal(given->root, demanded->root)) &&
        cluster->initialised && reachable_member(cluster, NULL) && !cluster->spec.hibernate)
        return stalled(REASON_BAD_CERTIFICATE,
                       "spec.tls: running nodes refuse another subject than %.100s and %.100s; "
                       "put those back, or set spec.hibernate for a moment",
                       demanded->node, demanded->root);
    if (!are_common && cluster->initialised && !all_have_restarted(p))
        return DONE;
    cluster->facts->subjects = are_common ? NULL : given;
    return record_save(p);
}
