/* One backup's folder. */
#include "drover/pki.h"
#include "mover/catalog.h"

#define LARGEST_MANIFEST (64 << 10)
#define LARGEST_INDEX (32 << 20)
#define NAMED_IN_MANIFEST 5

void backup_free(struct backup *backup)
{
    json_decref(backup->manifest);
    buffer_free(&backup->index);
}

bool backup_put_manifest(const struct backup *backup, const char *name, struct error *error)
{
    auto_free char *text = json_dumps(backup->manifest, JSON_INDENT(2));
    return s3_put(backup->bucket, backup->key, name, span_of(text), error);
}

/* Listing comes first for a second reason: some stores make a bucket when it is written to. */
bool backup_begin(struct backup *backup, struct error *error)
{
    json_auto_t *present = s3_list(backup->bucket, backup->key, false, error);
    if (json_object_size(present))
        return error_set(error, "%s was begun by an earlier Job, and is never written twice",
                         string_at(backup->manifest, "location"));
    return present && backup_put_manifest(backup, "started.json", error);
}

bool backup_add(struct backup *backup, const char *name, size_t size, const char *sha256,
                struct error *error)
{
    json_auto_t *entry = json_make("{name: %s, size: %zu, sha256: %s}", name, size, sha256);
    auto_free char *line = json_text(entry);
    buffer_printf(&backup->index, "%s\n", line);
    json_put(backup->manifest,
             json_integer(integer_at(backup->manifest, "size") + (json_int_t)size), "size");
    return backup->index.length <= LARGEST_INDEX ||
           error_set(error, "the backup has more files than its index of 32 MiB can name");
}

bool backup_write_index(struct backup *backup, struct error *error)
{
    if (!backup->index.length)
        return error_set(error, "the database gave nothing to save");
    auto_free char *digest = pki_sha256_hex(buffer_span(&backup->index));
    json_object_update_missing_new(
        backup->manifest, json_make("{index: %s, checksum: '%s%s'}", digest, "sha256:", digest));
    return s3_put(backup->bucket, backup->key, "index.jsonl", buffer_span(&backup->index), error);
}

/* The manifest, which is also the Job's result, has room for only a few. */
bool backup_note_unreadable(struct backup *backup, const json_t *unreadable, struct error *error)
{
    json_int_t count = integer_at(unreadable, "count");
    if (!count)
        return true;
    auto_buffer lines = { 0 };
    auto_buffer first = { 0 };
    each_element(file, json_at(unreadable, "files")) {
        auto_free char *line = json_text(file);
        buffer_printf(&lines, "%s\n", line);
        if (file_index < NAMED_IN_MANIFEST)
            buffer_printf(&first, "%s%.120s", file_index ? ", " : "", string_at(file, "path"));
    }
    if (count > NAMED_IN_MANIFEST)
        buffer_add_text(&first, ", and those in " UNREADABLE_FILE);
    make_printable(first.data);
    json_put(backup->manifest, json_make("{count: %ld, first: %s}", (long)count, first.data),
             "unreadable");
    return s3_put(backup->bucket, backup->key, UNREADABLE_FILE, buffer_span(&lines), error);
}

json_int_t backup_lacks(const struct backup *backup)
{
    return integer_at(backup->manifest, "unreadable", "count");
}

static bool complain(const struct backup *backup, const char *name, const char *fault,
                     struct error *error)
{
    return error_set(error, "%s/%s is %s", bucket_location(backup->bucket, backup->key), name,
                     fault);
}

/* A folder without a manifest is passed over, and removed in the end. One answer is too little. */
static enum found confirm_absence(const struct backup *backup, struct error *error)
{
    json_auto_t *present = s3_list(backup->bucket, backup->key, false, error);
    if (!json_at(present, "manifest.json"))
        return present ? ABSENT : UNKNOWN;
    complain(backup, "manifest.json", "listed, but the store does not give it", error);
    return UNKNOWN;
}

enum found backup_read_manifest(struct backup *backup, struct error *error)
{
    auto_buffer text = { 0 };
    enum found found =
        s3_get(backup->bucket, backup->key, "manifest.json", LARGEST_MANIFEST, &text, error);
    if (found != FOUND)
        return found == ABSENT ? confirm_absence(backup, error) : found;
    json_decref(backup->manifest);
    json_t *manifest = backup->manifest = json_parse(buffer_span(&text), NULL);
    if (integer_at(manifest, "format") > BACKUP_FORMAT)
        complain(backup, "manifest.json", "of a newer Drover", error);
    else if (!string_at(manifest, "index") || !string_at(manifest, "engine") ||
             !string_at(manifest, "version") || !string_at(manifest, "content"))
        complain(backup, "manifest.json", "corrupted", error);
    else
        return FOUND;
    return UNKNOWN;
}

bool backup_read_index(struct backup *backup, struct error *error)
{
    if (s3_get(backup->bucket, backup->key, "index.jsonl", LARGEST_INDEX, &backup->index, error) !=
        FOUND)
        return false;
    auto_free char *digest = pki_sha256_hex(buffer_span(&backup->index));
    return equal(digest, string_at(backup->manifest, "index")) ||
           complain(backup, "index.jsonl", "corrupted: its digest is not the manifest's", error);
}

json_t *index_next(struct span *rest)
{
    const char *end = rest->length ? memchr(rest->data, '\n', rest->length) : NULL;
    if (!end)
        return NULL;
    struct span line = { rest->data, end - rest->data };
    *rest = (struct span){ end + 1, rest->length - line.length - 1 };
    json_t *entry = json_parse(line, NULL);
    if (string_at(entry, "name"))
        return entry;
    json_decref(entry);
    return json_make("{name: '?'}"); /* no such file will be found */
}

bool check_file(const struct backup *backup, const json_t *entry, size_t size, const char *sha256,
                struct error *error)
{
    size_t expected = integer_at(entry, "size");
    auto_free char *fault = format("%s: it has %zu bytes, not %zu",
                                   size < expected ? "truncated" : "corrupted", size, expected);
    if (size != expected)
        return complain(backup, string_at(entry, "name"), fault, error);
    return !sha256 || equal(sha256, string_at(entry, "sha256")) ||
           complain(backup, string_at(entry, "name"), "corrupted: its digest differs", error);
}

bool backup_check_sizes(struct backup *backup, struct error *error)
{
    json_auto_t *sizes = s3_list(backup->bucket, backup->key, false, error);
    for (struct span rest = buffer_span(&backup->index); sizes && rest.length;) {
        json_auto_t *entry = index_next(&rest);
        const char *name = entry ? string_at(entry, "name") : "index.jsonl";
        if (!entry || !json_at(sizes, name))
            return complain(backup, name, entry ? "missing" : "truncated", error);
        if (!check_file(backup, entry, integer_at(sizes, name), NULL, error))
            return false;
    }
    return sizes;
}

bool backup_check_digests(struct backup *backup, struct error *error)
{
    for (struct span rest = buffer_span(&backup->index);;) {
        json_auto_t *entry = index_next(&rest);
        if (!entry)
            return true;
        auto_free char *digest =
            s3_digest(backup->bucket, backup->key, string_at(entry, "name"), error);
        if (!digest || !check_file(backup, entry, integer_at(entry, "size"), digest, error))
            return false;
    }
}
