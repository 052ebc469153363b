/* Changes of version. The engine says which are legal, and by which phases. */
#include "worker/ops/internal.h"

static const struct phase rolling_upgrade[] = {
    { "adopt", phase_adopt_release },
    { "roll", phase_roll },
    { 0 },
};

static struct release release_named(const char *version, const char *image)
{
    struct release release = { version, image };
    parse_version(version, &release.version);
    return release;
}

struct release upgrade_source(const struct pass *p)
{
    return release_named(cluster_of(p)->journal.from, cluster_of(p)->journal.from_image);
}

struct release upgrade_target(const struct pass *p)
{
    return release_named(cluster_of(p)->journal.to, cluster_of(p)->journal.to_image);
}

/* NULL if the change is illegal. */
static const struct phase *procedure_for(const struct cluster *cluster, struct version from,
                                         struct version to, struct error *error)
{
    const struct phase *procedure = NULL;
    if (!cluster->engine->plan_upgrade(cluster, from, to, &procedure, error))
        return NULL;
    return procedure ? procedure : rolling_upgrade;
}

const struct phase *upgrade_procedure(const struct pass *p)
{
    struct error error;
    return procedure_for(cluster_of(p), upgrade_source(p).version,
                         release_named(cluster_of(p)->journal.planned, NULL).version, &error);
}

bool is_in_engines_upgrade(const struct pass *p)
{
    return in_procedure(p, PROCEDURE_UPGRADE) && upgrade_procedure(p) != rolling_upgrade;
}

bool wanted_release_is_vetted(const struct cluster *cluster)
{
    return !cluster->engine->release_is_vetted || cluster->engine->release_is_vetted(cluster);
}

static bool is_wanted(const struct pass *p)
{
    return !in_procedure(p, PROCEDURE_UPGRADE) &&
           !equal(cluster_of(p)->wanted.text, cluster_of(p)->release.text);
}

struct outcome check_upgrade(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    struct error error;
    if (is_wanted(p) &&
        !procedure_for(cluster, cluster->release.version, cluster->wanted.version, &error))
        return stalled(REASON_UPGRADE_REFUSED, "spec.version: cannot go from %s to %s: %s",
                       cluster->release.text, cluster->wanted.text, error.text);
    return DONE;
}

struct outcome plan_upgrade(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    if (!is_wanted(p))
        return DONE;
    if (!wanted_release_is_vetted(cluster))
        return waiting(REASON_PROGRESSING, "image %s is yet to be checked", cluster->wanted.image);
    TRY(wait_for_all_pods(p));
    TRY(require_permit(p));
    TRY(require_healthy(p));
    TRY(require_backup_before_upgrade(p));

    pass_event(p, "Normal", "Upgrading", "upgrading from %s to %s", cluster->release.text,
               cluster->wanted.text);
    return begin_procedure(p, (struct journal){ .procedure = PROCEDURE_UPGRADE,
                                                .from = cluster->release.text,
                                                .from_image = cluster->release.image,
                                                .to = cluster->wanted.text,
                                                .to_image = cluster->wanted.image,
                                                .planned = cluster->wanted.text });
}

static struct outcome record_target(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    struct release target = upgrade_target(p);
    if (equal(cluster->release.text, target.text) && equal(cluster->release.image, target.image))
        return DONE;
    TRY(journal_save(p));
    record_adopt_release(cluster, &target);
    return record_save(p);
}

struct outcome phase_adopt_release(struct pass *p)
{
    cluster_of(p)->journal.adopted = true;
    TRY(journal_save(p));
    return record_target(p);
}

struct outcome phase_commit(struct pass *p)
{
    cluster_of(p)->journal.committed = true;
    return journal_save(p);
}

/* In a plain roll the database moves on by itself, as soon as its last member runs the target. */
static bool has_moved_on(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    if (cluster->journal.committed || cluster->journal.moved_on)
        return true;
    if (upgrade_procedure(p) != rolling_upgrade || !cluster->journal.adopted ||
        equal(upgrade_source(p).text, upgrade_target(p).text))
        return false;
    each_cluster_member(m, cluster)
        if (!m->pod || !m->pod->pod.running || member_is_outdated(p, m))
            return false;
    return equal(cluster->release.text, upgrade_target(p).text);
}

static bool may_turn_to(struct pass *p, const struct release *wanted)
{
    struct cluster *cluster = cluster_of(p);
    struct release source = upgrade_source(p), target = upgrade_target(p);
    struct error error;
    if (equal(wanted->text, target.text))
        return true;
    if (has_moved_on(p) && !procedure_for(cluster, target.version, wanted->version, &error))
        return false;
    if (equal(wanted->text, source.text))
        return !cluster->journal.committed;
    /* Some pods may run the target already, so the way from there must be open too. */
    bool is_untouched = !cluster->journal.committed &&
                        (!cluster->journal.adopted || equal(target.text, source.text));
    return procedure_for(cluster, source.version, wanted->version, &error) ==
               upgrade_procedure(p) &&
           (is_untouched || (wanted->version.major == target.version.major &&
                             wanted->version.minor == target.version.minor));
}

struct outcome steer_upgrade(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    const struct release *wanted = &cluster->wanted;
    if (!in_procedure(p, PROCEDURE_UPGRADE))
        return DONE;
    if (has_moved_on(p))
        cluster->journal.moved_on = true;
    if (wanted_release_is_vetted(cluster) && may_turn_to(p, wanted)) {
        cluster->journal.to = wanted->text;
        cluster->journal.to_image = wanted->image;
    }
    return cluster->journal.adopted ? record_target(p) : DONE;
}
