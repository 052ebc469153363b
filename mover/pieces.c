/* A backup's stream, which is stored in pieces, so that one of them is all that memory holds. */
#include <stdio.h>

#include "drover/pki.h"
#include "mover/contents.h"

#define MEBIBYTE (1 << 20)
#define PIECE_SIZE (16 << 20)

struct piece_writer {
    struct backup *backup;
    struct buffer piece;
    struct digest whole;
    int count;
};

struct piece_reader {
    struct backup *backup; /* with its index */
    struct buffer piece;
    size_t index_at, piece_at;
    int64_t done;
};

/* The worker shows the last line of the log as the progress. */
static void tell(const char *verb, int64_t done, int64_t total)
{
    fprintf(stderr, total ? "%s %ld of %ld MiB\n" : "%s %ld MiB\n", verb,
            (done + MEBIBYTE - 1) / MEBIBYTE, (total + MEBIBYTE - 1) / MEBIBYTE);
}

static bool store_piece(struct piece_writer *writer, struct error *error)
{
    struct backup *backup = writer->backup;
    struct span bytes = buffer_span(&writer->piece);
    auto_free char *name = format(PIECE_PREFIX "%06d", writer->count++);
    auto_free char *digest = pki_sha256_hex(bytes);
    if (!s3_put(backup->bucket, backup->key, name, bytes, error) ||
        !backup_add(backup, name, bytes.length, digest, error))
        return false;
    digest_add(&writer->whole, bytes);
    writer->piece.length = 0;
    tell("saved", integer_at(backup->manifest, "size"), 0);
    return true;
}

static bool write_pieces(void *data, struct span bytes, struct error *error)
{
    struct piece_writer *writer = data;
    while (bytes.length) {
        size_t count = MIN(bytes.length, PIECE_SIZE - writer->piece.length);
        buffer_add(&writer->piece, bytes.data, count);
        bytes = (struct span){ bytes.data + count, bytes.length - count };
        if (writer->piece.length == PIECE_SIZE && !store_piece(writer, error))
            return false;
    }
    return true;
}

bool pieces_save(struct backup *backup, save_fn *save, const json_t *options, struct error *error)
{
    struct piece_writer writer = { backup };
    bool saved = save(options, (struct sink){ write_pieces, &writer }, error) &&
                 (!writer.piece.length || store_piece(&writer, error));
    buffer_free(&writer.piece);
    auto_free char *digest = digest_take(&writer.whole);
    if (saved)
        json_put(backup->manifest, json_make("'%s%s'", "sha256:", digest), "checksum");
    return saved;
}

/* Leaves the piece empty at the end of the index. */
static bool load_piece(struct piece_reader *reader, struct error *error)
{
    struct backup *backup = reader->backup;
    struct span rest = { backup->index.data + reader->index_at,
                         backup->index.length - reader->index_at };
    json_auto_t *entry = index_next(&rest);
    reader->index_at = backup->index.length - rest.length;
    reader->piece_at = reader->piece.length = 0;
    if (!entry)
        return true;
    if (s3_get(backup->bucket, backup->key, string_at(entry, "name"), PIECE_SIZE + MEBIBYTE,
               &reader->piece, error) != FOUND)
        return false;
    auto_free char *digest = pki_sha256_hex(buffer_span(&reader->piece));
    if (!check_file(backup, entry, reader->piece.length, digest, error))
        return false;
    reader->done += (int64_t)reader->piece.length;
    tell("read", reader->done, integer_at(backup->manifest, "size"));
    return true;
}

static ssize_t read_pieces(void *data, char *room, size_t size, struct error *error)
{
    struct piece_reader *reader = data;
    if (reader->piece_at == reader->piece.length && !load_piece(reader, error))
        return -1;
    size_t count = MIN(size, reader->piece.length - reader->piece_at);
    memcpy(room, buffer_text(&reader->piece) + reader->piece_at, count);
    reader->piece_at += count;
    return (ssize_t)count;
}

bool pieces_load(struct backup *backup, load_fn *load, const json_t *options, struct error *error)
{
    struct piece_reader reader = { backup };
    bool loaded = backup_read_index(backup, error) &&
                  load(options, (struct source){ read_pieces, &reader }, error);
    buffer_free(&reader.piece);
    return loaded;
}
