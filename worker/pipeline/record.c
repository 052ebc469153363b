#include "worker/pipeline/record.h"

#include "drover/pki.h"
#include "worker/backup/backup.h"
#include "worker/steps/claims.h"

static const char *const state_names[] = {
    [MEMBER_ACTIVE] = "Active",           [MEMBER_ADMITTING] = "Admitting",
    [MEMBER_JOINING] = "Joining",         [MEMBER_DRAINING] = "Draining",
    [MEMBER_DRAINED] = "Drained",         [MEMBER_EVICTING] = "Evicting",
    [MEMBER_READMITTING] = "Readmitting", [MEMBER_WIPING] = "Wiping",
};

const char *member_state_name(enum member_state state)
{
    return state_names[state];
}

static enum member_state parse_state(const char *name)
{
    for (size_t state = 0; state < ARRAY_LEN(state_names); state++)
        if (equal(name, state_names[state]))
            return (enum member_state)state;
    return MEMBER_ACTIVE;
}

const struct child *find_identity(const struct pass *p)
{
    return pass_child(p, KIND_SECRET, textf(p->cluster, "%s" IDENTITY_SUFFIX, p->cluster->name));
}

const char *identity_value(struct pass *p, const char *key)
{
    return child_secret_value(p->identity, key);
}

json_t *encode_secret_data(const json_t *plain)
{
    json_t *data = json_object();
    each_field(key, value, plain) {
        auto_free char *encoded =
            base64_encode(span_of(json_is_null(value) ? "" : json_string_value(value)));
        json_object_set_new(data, key, json_is_null(value) ? json_null() : json_string(encoded));
    }
    return data;
}

/* Numbers each change of state, so that what was asked in one never answers for a later one. */
static void set_state(const struct cluster *cluster, json_t *entry, enum member_state state)
{
    int64_t number = integer_at(cluster->record, "moves") + 1;
    bool is_active = state == MEMBER_ACTIVE;
    json_put(entry, is_active ? NULL : json_string(state_names[state]), "state");
    json_put(entry, is_active ? NULL : json_integer(number), "move");
    if (!is_active)
        json_put(cluster->record, json_integer(number), "moves");
}

json_t *record_add_member(const struct component *c, enum member_state state)
{
    json_t *members = json_at(c->record, "members");
    /* A StatefulSet numbers its pods without gaps; a bare pod's number is never used twice. */
    int64_t ordinal = (int64_t)json_array_size(members);
    if (c->role->workload == POD_GROUPS) {
        ordinal = integer_at(c->record, "next");
        json_put(c->record, json_integer(ordinal + 1), "next");
    }
    json_t *entry = json_make("{ordinal: %ld}", ordinal);
    set_state(c->cluster, entry, state);
    json_array_append_new(members, entry);
    return entry;
}

void record_set_state(const struct member *m, enum member_state state)
{
    set_state(m->component->cluster, m->record, state);
}

void record_set_id(const struct member *m, const char *id)
{
    json_put(m->record, json_string(id), "id");
}

void record_remove_member(const struct member *m)
{
    json_t *members = json_at(m->component->record, "members");
    each_element(entry, members)
        if (entry == m->record)
            json_array_remove(members, entry_index);
}

void record_reset_members(const struct component *c)
{
    json_t *members = json_at(c->record, "members");
    while ((int)json_array_size(members) > c->replicas)
        json_array_remove(members, json_array_size(members) - 1);
    while ((int)json_array_size(members) < c->replicas)
        record_add_member(c, MEMBER_ACTIVE);
}

/* A pool that leaves the spec must still be built as it was, until it has been drained. */
void record_remember_pool(const struct component *c)
{
    if (c->removed || equal(c->name, c->role->name))
        return;
    auto_free char *text = json_text(c->spec);
    json_put(c->record, strlen(text) <= LARGEST_KEPT_SPEC ? json_share(c->spec) : NULL, "spec");
}

int safety_revision_of(const struct cluster *cluster)
{
    const struct engine *engine = cluster->engine;
    return !engine->safety.concerns || engine->safety.concerns(cluster) ? engine->safety.revision
                                                                        : 0;
}

bool lacks_safety_revision(const struct cluster *cluster)
{
    return cluster->revision < safety_revision_of(cluster);
}

int revision_after_restart(const struct cluster *cluster)
{
    return lacks_safety_revision(cluster) ? cluster->revision : BUILDER_REVISION;
}

void record_adopt_release(struct cluster *cluster, const struct release *release)
{
    json_put(cluster->record, json_string(release->text), "version");
    json_put(cluster->record, json_string(release->image), "image");
    json_put(cluster->record, json_integer(revision_after_restart(cluster)), "revision");
}

static json_t *new_record(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    const char *token = p->preview ? "generated" : keep_text(cluster, pki_random_token(32));
    cluster->record = json_make("{format: %d, engine: %s, tlsDisabled: %p, token: %s, domain: %s,"
                                " components: {}}",
                                RECORD_FORMAT, cluster->engine->name,
                                json_boolean(cluster->tls == TLS_DISABLED), token, cluster->domain);
    const char *source = p->preview ? NULL : string_at(cluster->spec, "restore", "location");
    json_put(cluster->record, source ? json_make("{source: %s}", source) : NULL, "restore");
    cluster->revision = BUILDER_REVISION;
    record_adopt_release(cluster, &cluster->wanted);
    return cluster->record;
}

const struct child *find_pod(const struct pass *p, const struct component *c, const char *name)
{
    if (c->role->workload == POD_GROUPS)
        return pass_child(p, KIND_POD, name);
    const struct child *set = pass_child(p, KIND_STATEFULSET, c->full_name);
    const struct child *pod = tenant_child(p->tenant, KIND_POD, name);
    if (!pod || !pod->labelled)
        return NULL;
    /* While its StatefulSet is being made anew, a pod has no owner. */
    bool is_ours = pod->owner ? set && pod->owner == uid_hash(set->uid) : pod->template_hash != 0;
    return is_ours ? pod : NULL;
}

static void attach_members(struct pass *p, struct component *c)
{
    const json_t *entries = json_at(c->record, "members");
    c->stopped = true_at(c->record, "stopped");
    c->member_count = (int)json_array_size(entries);
    c->members = keep_zeroed(p->cluster, c->member_count, sizeof(struct member));
    each_element(entry, entries) {
        struct member *m = &c->members[entry_index];
        m->component = c;
        m->record = keep(p->cluster, json_share(entry));
        m->ordinal = (int)integer_at(entry, "ordinal");
        m->name = textf(p->cluster, "%s-%d", c->full_name, m->ordinal);
        m->state = parse_state(string_at(entry, "state"));
        /* Only an edit can give a member a state that its role does not have. */
        if (!c->role->ops || (m->state == MEMBER_EVICTING && !c->role->ops->evict))
            m->state = MEMBER_ACTIVE;
        m->id = keep_text(p->cluster, xstrdup(string_at(entry, "id")));
        m->previous_id = keep_text(p->cluster, xstrdup(string_at(entry, "previousId")));
        m->pod = find_pod(p, c, m->name);
        m->claim = c->role->data.name ? pass_child(p, KIND_CLAIM, claim_name(m)) : NULL;
    }
}

/* A pool that has left the spec stays a component, as it last was, until it has been drained. */
static enum verdict attach_removed_pools(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    each_field(name, entry, json_at(cluster->record, "components")) {
        const struct role *role = role_named(cluster->engine, string_at(entry, "role"));
        const struct component *wanted = component_named(cluster, name);
        if (!json_array_size(json_at(entry, "members")))
            continue;
        if (!role || (wanted && wanted->role != role))
            return pass_fail(p, REASON_INVALID,
                             "spec.components.%s.role: its members are of role %s; "
                             "a pool cannot change its role",
                             name, string_at(entry, "role"));
        if (wanted)
            continue;
        if (cluster->component_count == MAX_COMPONENTS)
            return pass_fail(p, REASON_INVALID,
                             "spec.components: too many pools are being removed");
        struct component *c =
            cluster_add_component(cluster, textf(cluster, "%s", name), role,
                                  keep(cluster, json_share(json_at(entry, "spec"))));
        c->replicas = 0;
        c->removed = true;
        struct error error;
        if (!component_check(c, &error))
            return pass_fail(p, "IdentityDamaged", "the record of removed pool %s: %s", name,
                             error.text);
    }
    return STEP_DONE;
}

static void attach_component(struct pass *p, struct component *c)
{
    struct cluster *cluster = p->cluster;
    c->record = json_at(cluster->record, "components", c->name);
    if (!equal(string_at(c->record, "role"), c->role->name)) {
        bool asleep = true_at(cluster->spec, "hibernate");
        c->record = json_make("{role: %s, members: [], stopped: %p}", c->role->name,
                              asleep ? json_true() : NULL);
        json_put(cluster->record, c->record, "components", c->name);
    }
    keep(cluster, json_share(c->record));
    if (!p->identity) {
        record_reset_members(c);
        record_remember_pool(c);
    }
    if (!json_array_size(json_at(c->record, "members")) || !p->identity)
        json_put(c->record, json_share(wanted_claim_size(c)), "storage");
    attach_members(p, c);
}

enum verdict require_known_format(struct pass *p, const json_t *record)
{
    if (integer_at(record, "format") > RECORD_FORMAT ||
        integer_at(record, "revision") > BUILDER_REVISION)
        return pass_fail(
            p, "NewerDrover",
            "a newer Drover has written Secret %s, so this one leaves the cluster alone",
            p->identity->name);
    return STEP_DONE;
}

/* Whoever may edit Secrets in the namespace may have edited this. */
static bool has_sound_components(const json_t *record)
{
    each_field(name, component, json_at(record, "components")) {
        const json_t *members = json_at(component, "members");
        if (!json_is_array(members) || json_array_size(members) > (size_t)2 * MOST_REPLICAS)
            return false;
        each_element(member, members)
            if (!json_is_integer(json_at(member, "ordinal")))
                return false;
    }
    return json_is_object(json_at(record, "components"));
}

static enum verdict check_record(struct pass *p, const json_t *record)
{
    const struct cluster *cluster = p->cluster;
    const char *engine = string_at(record, "engine"), *name = p->identity->name;
    TRY(require_known_format(p, record));
    struct version version;
    if (!engine || !parse_version(string_at(record, "version"), &version) ||
        !string_at(record, "image") || !string_at(record, "token") ||
        !string_at(record, "domain") || !has_sound_components(record))
        return pass_fail(p, "IdentityDamaged", "Secret %s has no readable record; restore it",
                         name);
    if (!equal(engine, cluster->engine->name))
        return pass_fail(p, "NameConflict",
                         "Secret %s and the claims are those of a deleted %s "
                         "cluster; remove them, or choose another name",
                         name, engine);
    if (true_at(record, "tlsDisabled") != (cluster->tls == TLS_DISABLED))
        return pass_fail(p, REASON_INVALID,
                         "spec.tls.mode: the retained data was made with TLS %s, "
                         "which cannot change",
                         cluster->tls == TLS_DISABLED ? "on" : "disabled");
    return STEP_DONE;
}

enum verdict record_attach(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    p->identity = find_identity(p);
    if (p->identity) {
        json_t *record = keep(cluster, json_parse(span_of(identity_value(p, RECORD_KEY)), NULL));
        TRY(check_record(p, record));
        cluster->record = record;
    } else {
        keep(cluster, new_record(p));
    }
    cluster->initialised = true_at(cluster->record, "initialised");
    cluster->domain = textf(cluster, "%s", string_at(cluster->record, "domain"));
    cluster->revision = (int)integer_at(cluster->record, "revision");
    cluster->release.text = textf(cluster, "%s", string_at(cluster->record, "version"));
    cluster->release.image = textf(cluster, "%s", string_at(cluster->record, "image"));
    parse_version(cluster->release.text, &cluster->release.version);

    restore_limit_members(p);
    TRY(attach_removed_pools(p));
    for (int i = 0; i < cluster->component_count; i++)
        attach_component(p, &cluster->components[i]);
    return STEP_DONE;
}

enum verdict record_save_with(struct pass *p, json_t *secrets)
{
    json_auto_t *plain = secrets ? secrets : json_object();
    if (p->preview)
        return STEP_DONE;
    auto_free char *text = json_text(p->cluster->record);
    json_object_set_new(plain, RECORD_KEY, json_string(text));
    if (p->record_is_checked)
        p->tenant->record.saved = hash_text(HASH_START, text);
    return pass_patch(p, p->identity,
                      json_make("{metadata: {labels: %p}, data: %p}",
                                standard_labels(p->cluster, "cluster"), encode_secret_data(plain)));
}

enum verdict record_save(struct pass *p)
{
    return record_save_with(p, NULL);
}

static bool learn(json_t *entry, const char *key, const char *value)
{
    if (!value || equal(string_at(entry, key), value))
        return false;
    json_put(entry, json_string(value), key);
    return true;
}

static bool is_on_another_claim(const struct member *m)
{
    const char *known = string_at(m->record, "claim");
    return known && m->claim && !equal(known, m->claim->uid);
}

bool record_learn(struct pass *p)
{
    json_t *record = p->cluster->record;
    if (p->health.availability != AVAILABLE)
        return false;
    bool changed =
        !json_at(record, "databaseId") && learn(record, "databaseId", p->health.database_id);
    each_component(c, p->cluster) {
        each_member(m, c) {
            if (m->state != MEMBER_ACTIVE || !health_says(&p->health, m, "healthy"))
                continue;
            /* The id may be from an older record. Operate sees to a member that is reborn. */
            if (!health_says(&p->health, m, "reborn") && (!m->id || is_on_another_claim(m)))
                changed |= learn(m->record, "id", string_at(p->health.members, m->name, "id"));
            /* Caches lag apart: a claim made after the pod turned Ready is not the one that it
             * uses. */
            if (m->claim && member_is_ready(m) &&
                m->claim->created_unix <= pod_ready_since(&m->pod->pod))
                changed |= learn(m->record, "claim", m->claim->uid);
        }
    }
    return changed;
}

enum verdict record_initialised(struct pass *p)
{
    if (p->cluster->initialised)
        return STEP_DONE;
    json_put(p->cluster->record, json_true(), "initialised");
    record_learn(p);
    return record_save(p);
}

const json_t *record_fact(const struct cluster *cluster, const char *key)
{
    return json_at(cluster->record, "facts", key);
}

enum verdict record_set_fact(struct pass *p, const char *key, json_t *value)
{
    const json_t *old = record_fact(p->cluster, key);
    if (old == value || json_equal(old, value)) {
        json_decref(value);
        return STEP_DONE;
    }
    keep(p->cluster, json_share(old)); /* the caller may still be reading it */
    json_put(p->cluster->record, value, "facts", key);
    return record_save(p);
}
