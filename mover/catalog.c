/* Finding backups, and removing old ones. */
#include "mover/catalog.h"

#include <fnmatch.h>

#define DIGIT "[0-9]"
#define DATE DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT
#define CLOCK DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT
#define SEARCHED_FOR_ABANDONED 32 /* of the newest folders, where all complete ones are kept */

static const char *last_part(const char *key)
{
    return strrchr(key, '/') ? strrchr(key, '/') + 1 : key;
}

bool is_backup_id(const char *name)
{
    return fnmatch(DATE "T" CLOCK "Z-*", name, FNM_PATHNAME) == 0;
}

static bool is_incarnation(const char *name)
{
    return fnmatch(DATE "-*", name, FNM_PATHNAME) == 0;
}

static bool add_folders(struct bucket *bucket, const char *key, bool may_descend, json_t *folders,
                        struct error *error)
{
    json_auto_t *names = s3_list(bucket, key, true, error);
    each_field(name, unused, names) {
        auto_free char *deeper = format("%s%s%s", key, *key ? "/" : "", name);
        if (is_backup_id(name))
            json_array_append_new(folders, json_string(deeper));
        else if (may_descend && is_incarnation(name) &&
                 !add_folders(bucket, deeper, false, folders, error))
            return false;
    }
    return names;
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(last_part(*(const char *const *)b), last_part(*(const char *const *)a));
}

json_t *catalog_folders(struct bucket *bucket, const char *key, struct error *error)
{
    json_auto_t *found = json_array();
    if (is_backup_id(last_part(key)))
        return json_make("[%s]", key);
    if (!add_folders(bucket, key, true, found, error))
        return NULL;
    auto_free const char **keys = xcalloc(json_array_size(found), sizeof *keys);
    each_element(folder, found)
        keys[folder_index] = json_string_value(folder);
    qsort(keys, json_array_size(found), sizeof *keys, newest_first);
    json_t *sorted = json_array();
    for (size_t i = 0; i < json_array_size(found); i++)
        json_array_append_new(sorted, json_string(keys[i]));
    return sorted;
}

/* One that is damaged is an error: to fall back on an older one would lose data in silence. */
bool catalog_find_latest(struct backup *backup, struct error *error)
{
    auto_free char *location = bucket_location(backup->bucket, backup->key);
    json_auto_t *folders = catalog_folders(backup->bucket, backup->key, error);
    each_element(folder, folders) {
        free(backup->key);
        backup->key = xstrdup(json_string_value(folder));
        enum found found = backup_read_manifest(backup, error);
        if (found != ABSENT)
            return found == FOUND;
    }
    return folders && error_set(error, "there is no complete backup at %s", location);
}

/* Whether Drover began it here: a copy of one from elsewhere names another place. */
static enum found find_mark(const struct backup *backup, struct error *error)
{
    auto_free char *key = backup_key(backup, "started.json");
    auto_free char *location = bucket_location(backup->bucket, backup->key);
    auto_buffer text = { 0 };
    enum found found = s3_get(backup->bucket, key, 64 << 10, &text, error);
    json_auto_t *mark = json_parse(buffer_span(&text), NULL);
    bool is_ours =
        equal(string_at(mark, "location"), location) && integer_at(mark, "format") <= BACKUP_FORMAT;
    return found == FOUND && !is_ours ? ABSENT : found;
}

static bool remove_file(const struct backup *backup, const char *name, struct error *error)
{
    auto_free char *key = backup_key(backup, name);
    return s3_delete(backup->bucket, key, error);
}

/* Without an index, a file is Drover's if it has a name that Drover gives. */
static json_t *own_files(struct backup *backup, struct error *error)
{
    auto_free char *key = backup_key(backup, "index.jsonl");
    enum found found = s3_get(backup->bucket, key, 32 << 20, &backup->index, error);
    json_auto_t *present =
        found == UNKNOWN ? NULL : s3_list(backup->bucket, backup->key, false, error);
    if (!present)
        return NULL;
    json_auto_t *indexed = json_object();
    for (struct span rest = buffer_span(&backup->index); found == FOUND;) {
        json_auto_t *entry = index_next(&rest);
        if (!entry)
            break;
        json_put(indexed, json_true(), string_at(entry, "name"));
    }
    json_t *names = json_array();
    each_field(name, size, present) {
        bool has_our_name =
            fnmatch(PIECE_PREFIX CLOCK, name, 0) == 0 || starts_with(name, ENGINE_FOLDER "/");
        if (has_our_name && (found == ABSENT || json_at(indexed, name)))
            json_array_append_new(names, json_string(name));
    }
    return names;
}

/* The manifest goes first and the mark last, so that an interruption leaves an abandoned folder. */
static bool remove_backup(struct backup *backup, struct error *error)
{
    enum found mark = find_mark(backup, error);
    if (mark != FOUND)
        return mark == ABSENT;
    json_auto_t *names = own_files(backup, error);
    if (!names || !remove_file(backup, "manifest.json", error))
        return false;
    each_element(name, names)
        if (!remove_file(backup, json_string_value(name), error))
            return false;
    return remove_file(backup, "index.jsonl", error) && remove_file(backup, "started.json", error);
}

static bool is_whole(struct backup *backup)
{
    struct error ignored;
    return backup_read_index(backup, &ignored) && backup_check_sizes(backup, &ignored);
}

bool catalog_prune(const struct backup *newest, int keep, struct error *error)
{
    const char *slash = strrchr(newest->key, '/');
    if (!slash)
        return true; /* what lies beside it in the bucket is of no incarnation */
    auto_free char *incarnation = xstrndup(newest->key, slash - newest->key);
    json_auto_t *folders = json_array();
    json_auto_t *all = catalog_folders(newest->bucket, incarnation, error);
    each_element(folder, all)
        if (strcmp(json_string_value(folder), newest->key) < 0 &&
            (keep || json_array_size(folders) < SEARCHED_FOR_ABANDONED))
            json_array_append(folders, folder);

    int kept = 1;
    each_element(folder, folders) {
        auto_backup backup = { newest->bucket, xstrdup(json_string_value(folder)) };
        enum found found = backup_read_manifest(&backup, error);
        /* One that cannot be read is left to a person; one that is damaged takes no place. */
        if (found == UNKNOWN || (found == FOUND && !keep))
            continue;
        if (found == FOUND && kept < keep)
            kept += is_whole(&backup);
        else if (!remove_backup(&backup, error))
            return false;
    }
    return all;
}
