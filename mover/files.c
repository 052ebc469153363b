/* Backups to and from local files. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mover/contents.h"
#include "mover/frames.h"
#include "mover/pieces.h"

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct file {
    const char *path;
    int fd;
};

static bool failed(const char *path, struct error *error)
{
    return error_set(error, "%s: %s", path, strerror(errno));
}

static void file_close(struct file *file)
{
    if (file->fd >= 0)
        close(file->fd);
}

static bool write_all(void *data, struct span bytes, struct error *error)
{
    const struct file *file = data;
    for (ssize_t count; bytes.length;
         bytes = (struct span){ bytes.data + count, bytes.length - count })
        if ((count = write(file->fd, bytes.data, bytes.length)) < 0)
            return failed(file->path, error);
    return true;
}

static ssize_t read_some(void *data, char *room, size_t size, struct error *error)
{
    const struct file *file = data;
    ssize_t count = read(file->fd, room, size);
    if (count < 0)
        failed(file->path, error);
    return count;
}

static void make_parents(const char *path)
{
    auto_free char *parent = xstrdup(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(parent, 0700);
    }
}

/* It overwrites nothing, and leaves no part of a file behind. */
static bool create_from(const char *path, struct source in, struct error *error)
{
    make_parents(path);
    CLEANUP(file_close)
    struct file file = { path, open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) };
    if (file.fd < 0)
        return failed(path, error);
    if (pour(in, (struct sink){ write_all, &file }, error))
        return true;
    unlink(path);
    return false;
}

bool file_load(const json_t *options, struct source in, struct error *error)
{
    return create_from(string_at(options, "path"), in, error);
}

bool write_file(const char *path, struct span content, struct error *error)
{
    CLEANUP(file_close)
    struct file file = { path, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) };
    return file.fd < 0 ? failed(path, error) : write_all(&file, content, error);
}

char *read_key(const char *path, struct error *error)
{
    auto_buffer content = { 0 };
    if (!read_file(path, 4096, &content, error))
        return NULL;
    const char *text = buffer_text(&content);
    text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    text += strspn(text, BLANKS);
    size_t length = strcspn(text, "\r\n");
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    return xstrndup(text, length);
}

struct peer peer_with_tls(const json_t *options)
{
    return (struct peer){ string_at(options, "tls", "ca"), string_at(options, "tls", "certificate"),
                          string_at(options, "tls", "key") };
}

typedef bool visit_fn(void *data, const FTSENT *entry, struct error *error);

/* Folders are visited after what they hold. */
static bool walk(const char *root, visit_fn *visit, void *data, struct error *error)
{
    FTS *tree = fts_open((char *const[]){ (char *)root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return failed(root, error);
    bool going = true;
    for (FTSENT *entry; going && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            going = error_set(error, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
        else if (entry->fts_info != FTS_D)
            going = visit(data, entry, error);
    }
    fts_close(tree);
    return going;
}

static bool remove_entry(void *unused, const FTSENT *entry, struct error *error)
{
    return (entry->fts_info == FTS_DP ? rmdir : unlink)(entry->fts_path) == 0 ||
           failed(entry->fts_path, error);
}

bool remove_tree(const char *path, struct error *error)
{
    return access(path, F_OK) != 0 || walk(path, remove_entry, NULL, error);
}

struct packing {
    const char *root, *ending;
    struct sink out;
    char *newest;
    time_t newest_at;
    long count;
};

static bool write_data(void *data, struct span bytes, struct error *error)
{
    return frame_write(((struct packing *)data)->out, FRAME_DATA, bytes, error);
}

static bool pack_file(struct packing *packing, const char *path, struct error *error)
{
    CLEANUP(file_close) struct file file = { path, open(path, O_RDONLY | O_CLOEXEC) };
    if (file.fd < 0)
        return failed(path, error);
    packing->count++;
    return frame_write(packing->out, FRAME_PATH, span_of(path + strlen(packing->root) + 1),
                       error) &&
           pour((struct source){ read_some, &file }, (struct sink){ write_data, packing }, error);
}

static bool pack_entry(void *data, const FTSENT *entry, struct error *error)
{
    struct packing *packing = data;
    if (entry->fts_info != FTS_F)
        return true;
    if (!packing->ending)
        return pack_file(packing, entry->fts_path, error);
    if (ends_with(entry->fts_path, packing->ending) &&
        entry->fts_statp->st_mtime >= packing->newest_at) {
        free(packing->newest);
        packing->newest = xstrdup(entry->fts_path);
        packing->newest_at = entry->fts_statp->st_mtime;
    }
    return true;
}

bool files_save(const json_t *options, struct sink out, struct error *error)
{
    struct packing packing = { string_at(options, "path"), string_at(options, "newest"), out,
                               .newest_at = integer_at(options, "notBefore") };
    bool packed = walk(packing.root, pack_entry, &packing, error) &&
                  (!packing.newest || pack_file(&packing, packing.newest, error));
    free(packing.newest);
    if (packed && !packing.count)
        return error_set(error, "the database has written no new file to %s", packing.root);
    return packed && frame_write(out, FRAME_END, span_of(""), error);
}

bool files_load(const json_t *options, struct source in, struct error *error)
{
    CLEANUP(frame_reader_free) struct frame_reader reader = { in };
    bool going = frame_next(&reader, error);
    while (going && reader.type != FRAME_END) {
        auto_free char *within = format("/%s/", reader.payload.data);
        if (reader.type != FRAME_PATH || contains(within, "/../") || contains(within, "//"))
            return error_set(error, "the backup is corrupted: it names no file within its folder");
        auto_free char *path = format("%s/%s", string_at(options, "path"), reader.payload.data);
        going = create_from(path, frame_content(&reader), error);
    }
    return going;
}
