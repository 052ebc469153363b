/* Looking things up in a cluster, and naming its parts. */
#include "worker/model/cluster.h"

struct pool {
    json_t *values;
    struct buffer blocks; /* of pointers */
};

struct pool *pool_new(void)
{
    struct pool *pool = xcalloc(1, sizeof(*pool));
    pool->values = json_array();
    return pool;
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; i < pool->blocks.length / sizeof(void *); i++)
        free(((void **)pool->blocks.data)[i]);
    buffer_free(&pool->blocks);
    json_decref(pool->values);
    free(pool);
}

json_t *keep(const struct cluster *cluster, json_t *value)
{
    if (value)
        json_array_append_new(cluster->pool->values, value);
    return value;
}

const char *keep_text(const struct cluster *cluster, char *text)
{
    buffer_add(&cluster->pool->blocks, &text, sizeof(text));
    return text;
}

void *keep_zeroed(const struct cluster *cluster, size_t count, size_t size)
{
    void *block = xcalloc(count, size);
    keep_text(cluster, block);
    return block;
}

const char *textf(const struct cluster *cluster, const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    const char *text = keep_text(cluster, vformat(pattern, args));
    va_end(args);
    return text;
}

const struct engine *engine_named(const char *name)
{
    const struct engine *const *engine = engines;
    while (*engine && !equal((*engine)->name, name))
        engine++;
    return *engine;
}

const struct role *role_named(const struct engine *engine, const char *name)
{
    const struct role *const *role = engine->roles;
    while (*role && !equal((*role)->name, name))
        role++;
    return *role;
}

const struct component *component_named(const struct cluster *cluster, const char *name)
{
    each_component(c, cluster)
        if (equal(c->name, name))
            return c;
    return NULL;
}

const struct component *component_of(const struct cluster *cluster, const struct role *role)
{
    return component_named(cluster, role->name);
}

const struct member *member_named(const struct cluster *cluster, const char *pod_name)
{
    each_component(c, cluster)
        each_member(m, c)
            if (equal(m->name, pod_name))
                return m;
    return NULL;
}

int replicas_of(const struct cluster *cluster, const struct role *role)
{
    int replicas = 0;
    each_component(c, cluster)
        replicas += c->role == role ? c->replicas : 0;
    return replicas;
}

static bool is_placed(const struct member *member)
{
    return member->state != MEMBER_ADMITTING && member->state != MEMBER_DRAINED;
}

bool member_wants_pod(const struct member *member)
{
    return is_placed(member) && !member->component->stopped;
}

bool member_is_ready(const struct member *member)
{
    return member->pod && member->pod->pod.ready;
}

bool member_is_reachable(const struct member *member)
{
    const struct child *pod = member->pod;
    return pod && pod->pod.running && !is_empty(pod->pod.ip) && !pod->deleting_since_unix;
}

int component_pod_count(const struct component *component)
{
    int count = 0;
    each_member(m, component)
        count += member_wants_pod(m);
    return count;
}

const char *peer_service_name(const struct component *c)
{
    return textf(c->cluster, "%s-peer", c->full_name);
}

const char *client_service_name(const struct component *c)
{
    bool is_main = c->role->main_service && equal(c->name, c->role->name);
    return is_main ? c->cluster->name : c->full_name;
}

const char *client_service_host(const struct component *c)
{
    return textf(c->cluster, "%s.%s.svc", client_service_name(c), c->cluster->namespace);
}

const char *peer_domain(const struct component *c)
{
    const struct cluster *cluster = c->cluster;
    return textf(cluster, "%s.%s.svc.%s", peer_service_name(c), cluster->namespace,
                 cluster->domain);
}

const char *member_host(const struct member *m)
{
    return textf(m->component->cluster, "%s.%s", m->name, peer_domain(m->component));
}

const char *claim_name(const struct member *m)
{
    return textf(m->component->cluster, "%s-%s", m->component->role->data.name, m->name);
}

const char *url_scheme(const struct cluster *cluster)
{
    return cluster->tls == TLS_DISABLED ? "http" : "https";
}

const char *join_hosts(const struct cluster *cluster, const struct role *role, const char *before,
                       const char *after)
{
    struct buffer list = { 0 };
    each_component(c, cluster)
        each_member(m, c)
            if (c->role == role && is_placed(m))
                buffer_printf(&list, "%s%s%s%s", list.length ? "," : "", before, member_host(m),
                              after);
    return keep_text(cluster, buffer_take(&list));
}
