#include "coordinator/core/store.h"

#include <utlist.h>

#include "drover/scan.h"
#include "drover/wire.h"

/* For each shard. A feed that falls further behind starts again from a snapshot. */
#define REMOVALS_KEPT 16

const struct fed_kind fed_kinds[RESOURCE_KINDS] = {
    [RESOURCE_CLUSTER] = { "droverclusters", NULL },
    [RESOURCE_OPERATION] = { "droveroperations", "cluster" },
};

static void entry_free(struct entry *entry)
{
    free((char *)entry->resource.text.data);
    free(entry);
}

static bool is_name(const char *text)
{
    return !is_empty(text) && strlen(text) <= RESOURCE_NAME_MAX;
}

/* An entry without text that is in no list yet; NULL if the object has no proper name. */
static struct entry *entry_for(enum resource_kind kind, struct span object)
{
    struct span metadata = scan_at(object, "metadata");
    auto_free char *namespace = scan_string(scan_at(metadata, "namespace"));
    auto_free char *name = scan_string(scan_at(metadata, "name"));
    if (!is_name(namespace) || !is_name(name))
        return NULL;
    const char *field = fed_kinds[kind].cluster_field;
    auto_free char *cluster = field ? scan_string(scan_at(object, "spec", field)) : NULL;

    size_t name_at = strlen(namespace) + 1, name_size = strlen(name) + 1;
    struct entry *entry = xcalloc(1, sizeof *entry + name_at + name_size);
    entry->resource = (struct resource){
        .kind = kind,
        .shard = shard_of(namespace, cluster ? cluster : name),
        .namespace = memcpy(entry->key, namespace, name_at),
        .name = memcpy(entry->key + name_at, name, name_size),
    };
    return entry;
}

static size_t key_length(const struct entry *entry)
{
    return entry->resource.name - entry->key + strlen(entry->resource.name);
}

static struct entry *find_namesake(const struct store *store, const struct entry *entry)
{
    struct entry *found = NULL;
    HASH_FIND(hh, store->kinds[entry->resource.kind].by_key, entry->key, key_length(entry), found);
    return found;
}

static void append(struct store *store, struct entry *entry)
{
    entry->change = ++store->last_change;
    DL_APPEND(store->shards[entry->resource.shard].entries, entry);
    shards_add(&store->changed, entry->resource.shard);
}

static void count(struct store *store, const struct entry *entry, int amount)
{
    if (entry->resource.kind != RESOURCE_CLUSTER)
        return;
    store->clusters[entry->resource.shard] += amount;
    store->cluster_total += amount;
}

static void detach(struct store *store, struct entry *entry)
{
    HASH_DEL(store->kinds[entry->resource.kind].by_key, entry);
    DL_DELETE(store->shards[entry->resource.shard].entries, entry);
    count(store, entry, -1);
}

static void forget_oldest_removal(struct stored_shard *shard)
{
    struct entry *oldest = shard->entries;
    while (oldest->resource.text.data)
        oldest = oldest->next;
    shard->forgotten = MAX(shard->forgotten, oldest->change);
    shard->removals--;
    DL_DELETE(shard->entries, oldest);
    entry_free(oldest);
}

static void remove_entry(struct store *store, struct entry *entry)
{
    struct stored_shard *shard = &store->shards[entry->resource.shard];
    detach(store, entry);
    free((char *)entry->resource.text.data);
    entry->resource.text = (struct span){ 0 };
    append(store, entry);
    if (++shard->removals > REMOVALS_KEPT)
        forget_oldest_removal(shard);
}

bool store_put(struct store *store, enum resource_kind kind, struct span object,
               struct error *error)
{
    struct entry *entry = entry_for(kind, object);
    if (!entry)
        return error_set(error, "one of the %s has no proper name", fed_kinds[kind].plural);
    entry->resource.text = span_of(scan_without_managed_fields(object));
    entry->listing = store->kinds[kind].listing;

    struct entry *old = find_namesake(store, entry);
    if (old)
        old->listing = entry->listing;
    bool fits = entry->resource.text.length <= RESOURCE_TEXT_MAX;
    if (!fits)
        error_set(error, "%s/%s of the %s is longer than %zu bytes", entry->resource.namespace,
                  entry->resource.name, fed_kinds[kind].plural, RESOURCE_TEXT_MAX);
    if (!fits || (old && equal(old->resource.text.data, entry->resource.text.data))) {
        entry_free(entry);
        return fits;
    }

    if (old && old->resource.shard != entry->resource.shard) {
        remove_entry(store, old);
    } else if (old) {
        detach(store, old);
        entry_free(old);
    }
    HASH_ADD_KEYPTR(hh, store->kinds[kind].by_key, entry->key, key_length(entry), entry);
    count(store, entry, 1);
    append(store, entry);
    return true;
}

void store_remove(struct store *store, enum resource_kind kind, struct span object)
{
    auto_free struct entry *wanted = entry_for(kind, object);
    struct entry *entry = wanted ? find_namesake(store, wanted) : NULL;
    if (entry)
        remove_entry(store, entry);
}

void store_list_begins(struct store *store, enum resource_kind kind)
{
    store->kinds[kind].listing++;
}

/* A restore may have turned versions back, and workers take an older one only from a snapshot. */
static void restart_feeds(struct store *store)
{
    store->last_change++;
    for (int shard = 0; shard < SHARD_COUNT; shard++) {
        store->shards[shard].forgotten = store->last_change;
        shards_add(&store->changed, shard);
    }
}

void store_list_ends(struct store *store, enum resource_kind kind)
{
    struct entry *entry, *next;
    HASH_ITER(hh, store->kinds[kind].by_key, entry, next)
        if (entry->listing != store->kinds[kind].listing)
            remove_entry(store, entry);
    if (store->kinds[kind].listed)
        restart_feeds(store);
    store->kinds[kind].listed = true;
}

const char *store_awaited_kind(const struct store *store)
{
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        if (!store->kinds[kind].listed)
            return fed_kinds[kind].plural;
    return NULL;
}

const struct entry *store_after(const struct store *store, int shard, uint64_t change)
{
    const struct entry *head = store->shards[shard].entries;
    if (!head || head->change > change)
        return head;
    const struct entry *entry = head->prev; /* the tail: a feed is seldom far from it */
    while (entry->change > change)
        entry = entry->prev;
    return entry->next;
}

void store_clear(struct store *store)
{
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        HASH_CLEAR(hh, store->kinds[kind].by_key);
    for (int shard = 0; shard < SHARD_COUNT; shard++) {
        struct entry *entry, *next;
        DL_FOREACH_SAFE(store->shards[shard].entries, entry, next)
            entry_free(entry);
    }
    memset(store, 0, sizeof *store);
}
