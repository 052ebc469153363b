/* Changes of version. The engine says which are legal, and by which phases. */
#include "worker/backup/backup.h"
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/steps.h"

static const struct phase rolling_upgrade[] = {
    { "adopt", phase_adopt_release },
    { "roll", phase_roll },
    { 0 },
};

static struct release journalled_release(const struct pass *p, const char *version,
                                         const char *image)
{
    struct release release = { string_at(p->journal, version), string_at(p->journal, image) };
    parse_version(release.text, &release.version);
    return release;
}

struct release upgrade_source(const struct pass *p)
{
    return journalled_release(p, "from", "fromImage");
}

struct release upgrade_target(const struct pass *p)
{
    return journalled_release(p, "to", "toImage");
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
    return procedure_for(p->cluster, upgrade_source(p).version,
                         journalled_release(p, "planned", "toImage").version, &error);
}

bool is_in_engines_upgrade(const struct pass *p)
{
    return in_procedure(p, "Upgrade") && upgrade_procedure(p) != rolling_upgrade;
}

bool wanted_release_is_vetted(const struct cluster *cluster)
{
    return !cluster->engine->release_is_vetted || cluster->engine->release_is_vetted(cluster);
}

static bool is_wanted(const struct pass *p)
{
    return !in_procedure(p, "Upgrade") && !equal(p->cluster->wanted.text, p->cluster->release.text);
}

enum verdict check_upgrade(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    struct error error;
    if (is_wanted(p) &&
        !procedure_for(cluster, cluster->release.version, cluster->wanted.version, &error))
        return pass_fail(p, "UpgradeRefused", "spec.version: cannot go from %s to %s: %s",
                         cluster->release.text, cluster->wanted.text, error.text);
    return STEP_DONE;
}

enum verdict plan_upgrade(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    if (!is_wanted(p))
        return STEP_DONE;
    if (!wanted_release_is_vetted(cluster))
        return pass_wait(p, "Progressing", "image %s is yet to be checked", cluster->wanted.image);
    TRY(wait_for_all_pods(p));
    TRY(require_permit(p));
    TRY(require_healthy(p));
    TRY(require_backup_before_upgrade(p));
    begin_procedure(p, "Upgrade",
                    json_make("{from: %s, fromImage: %s, to: %s, toImage: %s, planned: %s}",
                              cluster->release.text, cluster->release.image, cluster->wanted.text,
                              cluster->wanted.image, cluster->wanted.text));
    pass_event(p, "Normal", "Upgrading", "upgrading from %s to %s", cluster->release.text,
               cluster->wanted.text);
    return require_journalled(p);
}

static enum verdict record_target(struct pass *p)
{
    struct release target = upgrade_target(p);
    if (equal(p->cluster->release.text, target.text) &&
        equal(p->cluster->release.image, target.image))
        return STEP_DONE;
    TRY(require_journalled(p));
    record_adopt_release(p->cluster, &target);
    return record_save(p);
}

enum verdict phase_adopt_release(struct pass *p)
{
    json_put(p->journal, json_true(), "adopted");
    TRY(require_journalled(p));
    return record_target(p);
}

enum verdict phase_commit(struct pass *p)
{
    json_put(p->journal, json_true(), "committed");
    return require_journalled(p);
}

/* In a plain roll the database moves on by itself, as soon as its last member runs the target. */
static bool has_moved_on(struct pass *p)
{
    if (true_at(p->journal, "committed") || true_at(p->journal, "movedOn"))
        return true;
    if (upgrade_procedure(p) != rolling_upgrade || !true_at(p->journal, "adopted") ||
        equal(upgrade_source(p).text, upgrade_target(p).text))
        return false;
    each_component(c, p->cluster)
        each_member(m, c)
            if (!m->pod || !m->pod->pod.running || member_is_outdated(p, m))
                return false;
    return equal(p->cluster->release.text, upgrade_target(p).text);
}

static bool may_turn_to(struct pass *p, const struct release *wanted)
{
    struct release source = upgrade_source(p), target = upgrade_target(p);
    struct error error;
    if (equal(wanted->text, target.text))
        return true;
    if (has_moved_on(p) && !procedure_for(p->cluster, target.version, wanted->version, &error))
        return false;
    if (equal(wanted->text, source.text))
        return !true_at(p->journal, "committed");
    /* Some pods may run the target already, so the way from there must be open too. */
    bool is_untouched = !true_at(p->journal, "committed") &&
                        (!true_at(p->journal, "adopted") || equal(target.text, source.text));
    return procedure_for(p->cluster, source.version, wanted->version, &error) ==
               upgrade_procedure(p) &&
           (is_untouched || (wanted->version.major == target.version.major &&
                             wanted->version.minor == target.version.minor));
}

enum verdict steer_upgrade(struct pass *p)
{
    const struct release *wanted = &p->cluster->wanted;
    if (!in_procedure(p, "Upgrade"))
        return STEP_DONE;
    if (has_moved_on(p))
        json_put(p->journal, json_true(), "movedOn");
    if (wanted_release_is_vetted(p->cluster) && may_turn_to(p, wanted))
        json_object_update_new(p->journal,
                               json_make("{to: %s, toImage: %s}", wanted->text, wanted->image));
    return true_at(p->journal, "adopted") ? record_target(p) : STEP_DONE;
}
