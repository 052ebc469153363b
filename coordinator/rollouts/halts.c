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

static void count(json_t *tallies, const char *key, const json_t *permit, int bearable)
{
    auto_free char *namespace = namespace_of(permit);
    json_int_t failed = integer_at(tallies, key, "failed") + 1;
    json_put(tallies, json_integer(failed), key, "failed");
    json_put(tallies, json_true(), key, "namespaces", namespace);
    if (failed >= bearable || true_at(permit, "canary"))
        json_put(tallies, json_true(), key, "unbearable");
}

static bool is_shared(const json_t *tally)
{
    return json_object_size(json_at(tally, "namespaces")) > 1;
}

static void tally(struct halts *halts, const json_t *permit, int bearable)
{
    auto_free char *namespace = namespace_of(permit);
    const char *change = string_at(permit, "change"), *scope = string_at(permit, "halts");
    count(halts->namespaces, namespace, permit, bearable);
    if (scope || true_at(halts->namespaces, namespace, "unbearable"))
        json_put(halts->namespaces, json_true(), namespace, "halted");
    if (!change)
        return;
    count(halts->changes, change, permit, bearable);
    json_t *of_change = json_at(halts->changes, change);
    if (equal(scope, OF_CHANGE) || (is_shared(of_change) && true_at(of_change, "unbearable")))
        json_put(of_change, json_true(), "halted");
}

static void mark(struct halts *halts, json_t *permit, json_t *proofs)
{
    auto_free char *namespace = namespace_of(permit);
    const char *change = string_at(permit, "change");
    bool of_change = change && true_at(halts->changes, change, "halted");
    if (!of_change && !true_at(halts->namespaces, namespace, "halted"))
        return;
    /* For a namespace only once, or the others would never get past their canaries. */
    if (change && (of_change || !json_at(permit, "halts")))
        json_object_del(proofs, change);
    json_put(permit, json_string(of_change ? OF_CHANGE : OF_NAMESPACE), "halts");
    json_put(halts->namespaces, json_true(), namespace, "halted");
}

struct halts halts_judge(json_t *permits, json_t *proofs, int bearable)
{
    struct halts halts = { json_object(), json_object() };
    each_field(uid, permit, permits)
        if (equal(string_at(permit, "state"), "Failed"))
            tally(&halts, permit, bearable);
    each_field(uid, permit, permits)
        if (equal(string_at(permit, "state"), "Failed"))
            mark(&halts, permit, proofs);
    return halts;
}

void halts_free(struct halts *halts)
{
    json_decref(halts->namespaces);
    json_decref(halts->changes);
}

bool halts_hold(const struct halts *halts, const char *namespace, const char *change)
{
    return true_at(halts->namespaces, namespace, "halted") ||
           true_at(halts->changes, change, "halted");
}

int halts_places_taken(const struct halts *halts, const char *namespace, const char *change)
{
    const json_t *of_change = json_at(halts->changes, change);
    return (int)MAX(integer_at(halts->namespaces, namespace, "failed"),
                    is_shared(of_change) ? integer_at(of_change, "failed") : 0);
}

static bool any_is_halted(const json_t *tallies)
{
    each_field(key, one, tallies)
        if (true_at(one, "halted"))
            return true;
    return false;
}

bool halts_any(const struct halts *halts)
{
    return any_is_halted(halts->namespaces);
}

bool halts_cross_namespaces(const struct halts *halts)
{
    return any_is_halted(halts->changes);
}
