#include "drover/lease.h"

#include <inttypes.h>

#include "common/wire/fields.h"
#include "drover/json.h"

#define SHARD_MAP_VERSION 1

const char *const worker_state_names[WORKER_STATES] = { "Expected", "Active", "Silent", "CutOff",
                                                        "Leaving" };

static size_t size_for(int count)
{
    return sizeof(struct shard_map) + count * sizeof(struct map_entry);
}

struct shard_map *shard_map_new(int count)
{
    struct shard_map *map = xcalloc(1, size_for(count));
    map->count = count;
    return map;
}

struct shard_map *shard_map_copy(const struct shard_map *map)
{
    return memcpy(xmalloc(size_for(map->count)), map, size_for(map->count));
}

int shard_map_unowned(const struct shard_map *map)
{
    int unowned = SHARD_COUNT;
    for (int i = 0; i < map->count; i++)
        unowned -= map->entries[i].shards;
    return unowned;
}

/* One hexadecimal number, in which shard n is bit n. An empty set is left out. */
static json_t *set_to_json(struct shard_set set)
{
    if (shards_empty(set))
        return NULL;
    auto_buffer digits = { 0 };
    for (int i = SHARD_WORDS - 1; i >= 0; i--)
        buffer_printf(&digits, "%016" PRIx64, set.words[i]);
    return json_string(digits.data);
}

static struct shard_set set_from_json(const json_t *value)
{
    struct shard_set set = { 0 };
    if (json_string_length(value) != 16 * SHARD_WORDS)
        return set;
    for (int i = 0; i < SHARD_WORDS; i++) {
        char word[17] = { 0 };
        memcpy(word, json_string_value(value) + 16 * (SHARD_WORDS - 1 - i), 16);
        set.words[i] = nonce_parse(word);
    }
    return set;
}

static json_t *entry_to_json(const struct map_entry *entry)
{
    return json_make("{identity: %s, nonce: %p, session: %ld, planned: %p, handedOver: %p,"
                     " state: %s, shards: %d, clusters: %d, queue: %d}",
                     entry->identity, nonce_to_json(entry->seat.nonce), (long)entry->seat.session,
                     set_to_json(entry->planned), set_to_json(entry->handed_over),
                     worker_state_names[entry->state], entry->shards, entry->clusters,
                     entry->queue_depth);
}

static int count_at(const json_t *value, const char *key, int most)
{
    json_int_t count = integer_at(value, key);
    return (int)MAX(0, MIN(count, most));
}

static void entry_from_json(const json_t *value, struct map_entry *entry)
{
    copy_printable(entry->identity, sizeof entry->identity, string_at(value, "identity"));
    entry->seat.nonce = nonce_parse(string_at(value, "nonce"));
    entry->seat.session = integer_at(value, "session");
    entry->planned = set_from_json(json_at(value, "planned"));
    entry->handed_over = set_from_json(json_at(value, "handedOver"));
    for (int state = 0; state < WORKER_STATES; state++)
        if (equal(string_at(value, "state"), worker_state_names[state]))
            entry->state = state;
    entry->shards = count_at(value, "shards", SHARD_COUNT);
    entry->clusters = count_at(value, "clusters", INT_MAX);
    entry->queue_depth = count_at(value, "queue", INT_MAX);
}

char *shard_map_text(const struct shard_map *map)
{
    json_t *workers = json_array();
    for (int i = 0; i < map->count; i++)
        json_array_append_new(workers, entry_to_json(&map->entries[i]));
    json_t *digest = nonce_to_json(json_digest(workers));
    json_auto_t *root =
        json_make("{version: %d, workers: %p, digest: %p}", SHARD_MAP_VERSION, workers, digest);
    return json_text(root);
}

static bool names_a_shard_twice(const struct shard_map *map)
{
    struct shard_set planned = { 0 }, handed_over = { 0 };
    for (const struct map_entry *entry = map->entries; entry < map->entries + map->count; entry++) {
        if (!shards_empty(shards_both(planned, entry->planned)) ||
            !shards_empty(shards_both(handed_over, entry->handed_over)))
            return true;
        planned = shards_either(planned, entry->planned);
        handed_over = shards_either(handed_over, entry->handed_over);
    }
    return false;
}

struct shard_map *shard_map_parse(const char *text)
{
    json_auto_t *root = text ? json_parse(span_of(text), NULL) : NULL;
    const json_t *workers = json_at(root, "workers");
    if (integer_at(root, "version") != SHARD_MAP_VERSION || !json_is_array(workers) ||
        json_array_size(workers) > WORKERS_MAX ||
        nonce_parse(string_at(root, "digest")) != json_digest(workers))
        return shard_map_new(0);

    struct shard_map *map = shard_map_new((int)json_array_size(workers));
    for (int i = 0; i < map->count; i++)
        entry_from_json(json_array_get(workers, i), &map->entries[i]);
    if (names_a_shard_twice(map))
        map->count = 0;
    return map;
}
