/* Copies a filer's tree file by file, so that it restores into any number of volume servers. */
#include "mover/contents.h"
#include "mover/filer.h"
#include "mover/frames.h"

#define MARKS "/etc/drover" /* of a restore */
#define CHANGE_LOG "/topics/.system"
#define MOST_READS 3 /* of a file that keeps changing; the last one then stands */
#define DEEPEST 256

struct copy {
    struct filer filer;
    struct sink out;
    bool out_has_failed;
    const char *own_folder; /* the name of this backup's, in the store */
};

static char *name_of(struct span entry)
{
    struct span name = proto_find(entry, ENTRY_NAME).bytes;
    return xstrndup(name.data, name.length);
}

static char *path_of(const char *folder, struct span entry)
{
    auto_free char *name = name_of(entry);
    return format("%s/%s", equal(folder, "/") ? "" : folder, name);
}

static bool has_chunks(struct span entry)
{
    return proto_find(entry, ENTRY_CHUNK).number;
}

static bool is_about_storage(uint64_t field)
{
    return field == ENTRY_CHUNK || field == ENTRY_HARD_LINK || field == ENTRY_HARD_LINK_COUNT;
}

static bool is_content(uint64_t field)
{
    return field == ENTRY_CHUNK || field == ENTRY_CONTENT;
}

static void copy_fields(struct buffer *to, struct span from, bool (*is_meant)(uint64_t),
                        bool wanted)
{
    struct proto_value field;
    for (const char *start = from.data; proto_next(&from, &field); start = from.data)
        if (is_meant(field.number) == wanted)
            buffer_add(to, start, from.data - start);
}

typedef bool visit_fn(struct copy *, const char *folder, struct span entry, int depth,
                      struct error *);

static bool each_entry(struct copy *copy, const char *folder, visit_fn *visit, int depth,
                       struct error *error)
{
    if (depth > DEEPEST)
        return error_set(error, "%.200s is more than %d folders deep", folder, DEEPEST);
    for (auto_free char *after = xstrdup("");;) {
        auto_buffer page = { 0 };
        if (!filer_list(&copy->filer, folder, after, &page, error))
            return false;
        if (!proto_find(buffer_span(&page), 1).number)
            return true;
        struct proto_value item;
        for (struct span rest = buffer_span(&page); proto_next(&rest, &item);) {
            if (item.number != 1)
                continue;
            auto_free char *path = path_of(folder, item.bytes);
            free(after);
            after = name_of(item.bytes);
            if (!equal(path, MARKS) && !equal(path, CHANGE_LOG) &&
                !visit(copy, folder, item.bytes, depth, error))
                return false;
        }
    }
}

/* Saving --------------------------------------------------------------------------------------- */

static bool write_entry(struct copy *copy, const char *folder, struct span entry,
                        struct error *error)
{
    auto_buffer payload = { 0 };
    buffer_add(&payload, folder, strlen(folder) + 1);
    copy_fields(&payload, entry, is_about_storage, false);
    return frame_write(copy->out, FRAME_ENTRY, buffer_span(&payload), error);
}

static bool write_data(void *data, struct span bytes, struct error *error)
{
    struct copy *copy = data;
    copy->out_has_failed = !frame_write(copy->out, FRAME_DATA, bytes, error);
    return !copy->out_has_failed;
}

/* The entry is read again after the content, so that the two are of the same version. */
static bool save_file(struct copy *copy, const char *folder, struct span listed,
                      struct error *error)
{
    auto_free char *path = path_of(folder, listed);
    auto_free char *name = name_of(listed);
    auto_buffer entry = { 0 };
    buffer_add(&entry, listed.data, listed.length);
    if (proto_find(proto_find(listed, ENTRY_CHUNK).bytes, CHUNK_ENCRYPTION).integer)
        return error_set(error, "%.200s has S3 server-side encryption, which a backup cannot hold",
                         path);

    for (int reads = 1;; reads++) {
        auto_buffer before = { 0 };
        auto_buffer after = { 0 };
        copy_fields(&before, buffer_span(&entry), is_content, true);
        if (!frame_write(copy->out, FRAME_PATH, span_of(path), error))
            return false;
        enum found content = filer_request(
            &copy->filer, path, (struct exchange){ "GET", .sink = { write_data, copy } }, error);
        if (content == UNKNOWN && (copy->out_has_failed || reads == MOST_READS))
            return false;
        /* This also waits for a filer that restarts. */
        enum found found = filer_look_up(&copy->filer, folder, name, &entry, error);
        if (found != FOUND)
            return found == ABSENT && frame_write(copy->out, FRAME_REMOVE, span_of(path), error);
        copy_fields(&after, buffer_span(&entry), is_content, true);
        bool is_same = before.length == after.length &&
                       memcmp(buffer_text(&before), buffer_text(&after), before.length) == 0;
        if (content != UNKNOWN && (is_same || reads == MOST_READS))
            return content == FOUND
                       ? write_entry(copy, folder, buffer_span(&entry), error)
                       : error_set(error, "the filer lists %.200s but cannot read it", path);
    }
}

static bool save_entry(struct copy *copy, const char *folder, struct span entry, int depth,
                       struct error *error)
{
    auto_free char *path = path_of(folder, entry);
    if (equal(strrchr(path, '/') + 1, copy->own_folder))
        return error_set(error, "the store is this very cluster, which cannot hold its own backup");
    if (proto_find(entry, ENTRY_IS_FOLDER).integer && has_chunks(entry))
        return error_set(error, "%.200s is a folder with content, which a backup cannot hold",
                         path);
    if (has_chunks(entry))
        return save_file(copy, folder, entry, error);
    return write_entry(copy, folder, entry, error) &&
           (!proto_find(entry, ENTRY_IS_FOLDER).integer ||
            each_entry(copy, path, save_entry, depth + 1, error));
}

bool filer_save(const json_t *options, struct sink out, struct error *error)
{
    struct copy copy = { .out = out, .own_folder = string_at(options, "backupId") };
    bool saved = filer_open(&copy.filer, options, error) &&
                 each_entry(&copy, "/", save_entry, 0, error) &&
                 frame_write(out, FRAME_END, span_of(""), error);
    filer_close(&copy.filer);
    return saved;
}

/* Loading -------------------------------------------------------------------------------------- */

/* With `has_content`, the entry takes the chunks that its upload was just given. */
static bool load_entry(struct filer *filer, struct span payload, bool has_content,
                       struct error *error)
{
    const char *folder = payload.data;
    size_t skipped = MIN(strlen(folder) + 1, payload.length);
    struct span saved = { payload.data + skipped, payload.length - skipped };
    if (!has_content)
        return filer_create(filer, folder, saved, error);

    auto_free char *name = name_of(saved);
    auto_buffer uploaded = { 0 };
    if (filer_look_up(filer, folder, name, &uploaded, error) != FOUND)
        return false;
    auto_buffer entry = { 0 };
    auto_buffer size = { 0 };
    copy_fields(&entry, saved, is_content, false);
    copy_fields(&entry, buffer_span(&uploaded), is_content, true);
    /* Of a field that comes twice, protobuf merges the parts. */
    struct span attributes = proto_find(buffer_span(&uploaded), ENTRY_ATTRIBUTES).bytes;
    proto_add_integer(&size, ATTRIBUTE_SIZE, proto_find(attributes, ATTRIBUTE_SIZE).integer);
    proto_add_bytes(&entry, ENTRY_ATTRIBUTES, buffer_span(&size));
    return filer_create(filer, folder, buffer_span(&entry), error);
}

static bool load_tree(struct filer *filer, struct source in, struct error *error)
{
    CLEANUP(frame_reader_free) struct frame_reader reader = { in };
    bool going = frame_next(&reader, error), has_content = false;
    while (going && reader.type != FRAME_END) {
        auto_free char *path = xstrdup(reader.payload.data);
        enum frame_type type = reader.type;
        if (type == FRAME_DATA || *path != '/')
            return error_set(error, "the backup is corrupted: it has a file without a path");
        if (type == FRAME_PATH)
            going = filer_request(filer, path,
                                  (struct exchange){ "PUT", .source = frame_content(&reader) },
                                  error) == FOUND;
        else if (type == FRAME_REMOVE)
            going = filer_request(filer, path, (struct exchange){ "DELETE" }, error) != UNKNOWN;
        else
            going = load_entry(filer, buffer_span(&reader.payload), has_content, error);
        has_content = type == FRAME_PATH;
        going = going && (has_content || frame_next(&reader, error));
    }
    return going;
}

static bool refuse_files(struct copy *copy, const char *folder, struct span entry, int depth,
                         struct error *error)
{
    auto_free char *path = path_of(folder, entry);
    if (!proto_find(entry, ENTRY_IS_FOLDER).integer)
        return error_set(error, "the filer already has %.200s, and a restore overwrites nothing",
                         path);
    return equal(path, "/etc") || each_entry(copy, path, refuse_files, depth + 1, error);
}

static enum found find_mark(struct filer *filer, const char *name, struct error *error)
{
    auto_buffer entry = { 0 };
    return filer_look_up(filer, MARKS, name, &entry, error);
}

static bool set_mark(struct filer *filer, const char *name, struct error *error)
{
    auto_buffer entry = { 0 };
    auto_buffer attributes = { 0 };
    proto_add_integer(&attributes, ATTRIBUTE_SIZE, 0);
    proto_add_bytes(&entry, ENTRY_NAME, span_of(name));
    proto_add_bytes(&entry, ENTRY_ATTRIBUTES, buffer_span(&attributes));
    return filer_create(filer, MARKS, buffer_span(&entry), error);
}

/* The marks let an attempt that broke off be repeated, and keep a late one from undoing writes. */
static bool load_once(struct copy *copy, const char *token, struct source in, struct error *error)
{
    auto_free char *begun = format("restoring-%s", token);
    auto_free char *ended = format("restored-%s", token);
    enum found found = find_mark(&copy->filer, ended, error);
    if (found != ABSENT)
        return found == FOUND;
    found = find_mark(&copy->filer, begun, error);
    if (found == UNKNOWN || (found == ABSENT && !each_entry(copy, "/", refuse_files, 0, error)))
        return false;
    return set_mark(&copy->filer, begun, error) && load_tree(&copy->filer, in, error) &&
           set_mark(&copy->filer, ended, error);
}

bool filer_load(const json_t *options, struct source in, struct error *error)
{
    struct copy copy = { 0 };
    bool loaded = filer_open(&copy.filer, options, error) &&
                  load_once(&copy, string_at(options, "token"), in, error);
    filer_close(&copy.filer);
    return loaded;
}
