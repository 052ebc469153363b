#include "coordinator/rollouts/halts.h"

#define OF_NAMESPACE "Namespace"
#define OF_CHANGE "Change"

static char *namespace_of(const json_t *permit)
{
    const char *cluster = string_at(permit, "cluster");
    return cluster ? xstrndup(cluster, strcspn(cluster, "/")) : xstrdup("");
}

bool permit_is_from(const json_t *permit, const char *namespace)
{
    const char *cluster = string_at(permit, "cluster");
    return cluster && starts_with(cluster, namespace) && cluster[strlen(namespace)] == '/';
}

static bool has_failed(const json_t *permit)
{
    return equal(string_at(permit, "state"), "Failed");
}

static void keep_earliest(json_t *map, const char *key, const char *time)
{
    if (time && (!string_at(map, key) || strcmp(time, string_at(map, key)) < 0))
        json_put(map, json_string(time), key);
}

static const char *created_of(const json_t *permit)
{
    return string_at(permit, "created") ? string_at(permit, "created") : "";
}

static json_t *count(json_t *tallies, const char *key, const json_t *permit, int bearable)
{
    auto_free char *namespace = namespace_of(permit);
    if (!json_at(tallies, key))
        json_put(tallies, json_make("{namespaces: {}}"), key);
    json_t *tally = json_at(tallies, key);
    json_put(tally, json_integer(integer_at(tally, "failed") + 1), "failed");
    keep_earliest(json_at(tally, "namespaces"), namespace, created_of(permit));
    if (integer_at(tally, "failed") >= bearable || true_at(permit, "canary"))
        json_put(tally, json_true(), "unbearable");
    return tally;
}

static bool is_shared(const json_t *tally)
{
    return json_object_size(json_at(tally, "namespaces")) > 1;
}

static void tally(struct halts *halts, const json_t *permit, int bearable)
{
    auto_free char *namespace = namespace_of(permit);
    const char *change = string_at(permit, "change");
    json_t *of_namespace = count(halts->namespaces, namespace, permit, bearable);
    if (json_at(permit, "halts") || true_at(of_namespace, "unbearable"))
        json_put(of_namespace, json_true(), "halted");
    if (!change)
        return;
    json_t *of_change = count(halts->changes, change, permit, bearable);
    if (!true_at(permit, "excused"))
        json_put(of_change, json_true(), "unexcused");
    if (equal(string_at(permit, "halts"), OF_CHANGE))
        json_put(of_change, json_true(), "doubted");
    keep_earliest(of_change, "from", string_at(permit, "haltsFrom"));
    if (true_at(permit, "witness"))
        keep_earliest(of_change, "from", created_of(permit));
}

static void judge_change(json_t *tally)
{
    const json_t *oldest_by_namespace = json_at(tally, "namespaces");
    if (json_at(tally, "from") ||
        (is_shared(tally) && true_at(tally, "unbearable") && true_at(tally, "unexcused")))
        json_put(tally, json_true(), "doubted");
    each_field(namespace, created, oldest_by_namespace) {
        int as_old = 0;
        each_field(other, time, oldest_by_namespace)
            as_old += strcmp(json_string_value(time), json_string_value(created)) <= 0;
        if (as_old >= MOST_EXCUSED)
            keep_earliest(tally, "from", json_string_value(created));
    }
}

static void mark(struct halts *halts, json_t *permit, json_t *proofs)
{
    auto_free char *namespace = namespace_of(permit);
    const char *change = string_at(permit, "change");
    bool is_doubted = change && halts_doubt(halts, change) && !true_at(permit, "excused");
    if (!is_doubted && !true_at(halts->namespaces, namespace, "halted"))
        return;
    /* For a namespace only once, or the others would never get past their canaries. */
    if (change && (is_doubted || !json_at(permit, "halts")))
        json_object_del(proofs, change);
    json_put(permit, json_string(is_doubted ? OF_CHANGE : OF_NAMESPACE), "halts");
    if (is_doubted)
        json_put(permit, json_share(json_at(halts->changes, change, "from")), "haltsFrom");
    json_put(halts->namespaces, json_true(), namespace, "halted");
}

struct halts halts_judge(json_t *permits, json_t *proofs, int bearable)
{
    struct halts halts = { json_object(), json_object() };
    each_field(uid, permit, permits)
        if (has_failed(permit))
            tally(&halts, permit, bearable);
    each_field(change, of_change, halts.changes)
        judge_change(of_change);
    each_field(uid, permit, permits)
        if (has_failed(permit))
            mark(&halts, permit, proofs);
    return halts;
}

void halts_free(struct halts *halts)
{
    json_decref(halts->namespaces);
    json_decref(halts->changes);
}

void halts_excuse(json_t *permits, const char *change)
{
    each_field(uid, permit, permits) {
        if (!has_failed(permit) || !equal(string_at(permit, "change"), change))
            continue;
        json_object_update_new(permit, json_make("{excused: true, halts: " OF_NAMESPACE "}"));
        json_object_del(permit, "haltsFrom");
        json_object_del(permit, "witness");
    }
}

bool halts_hold(const struct halts *halts, const char *namespace, const char *change,
                const char *created)
{
    const char *from = string_at(halts->changes, change, "from");
    return true_at(halts->namespaces, namespace, "halted") || (from && strcmp(created, from) >= 0);
}

bool halts_doubt(const struct halts *halts, const char *change)
{
    return true_at(halts->changes, change, "doubted");
}

/* Unbearable failures are for a witness to judge, and must leave it a place. */
int halts_places_taken(const struct halts *halts, const char *namespace, const char *change)
{
    const json_t *of_change = json_at(halts->changes, change);
    bool counts = is_shared(of_change) && !true_at(of_change, "unbearable");
    return (int)MAX(integer_at(halts->namespaces, namespace, "failed"),
                    counts ? integer_at(of_change, "failed") : 0);
}

static bool any_has(const json_t *tallies, const char *field)
{
    each_field(key, one, tallies)
        if (json_at(one, field))
            return true;
    return false;
}

bool halts_any(const struct halts *halts)
{
    return any_has(halts->namespaces, "halted");
}

bool halts_any_doubt(const struct halts *halts)
{
    return any_has(halts->changes, "doubted");
}

bool halts_cross_namespaces(const struct halts *halts)
{
    return any_has(halts->changes, "from");
}
