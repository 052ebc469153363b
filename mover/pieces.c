#include "mover/pieces.h"

#include <stdio.h>

#include "drover/pki.h"

#define MEBIBYTE (1 << 20)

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

struct sink pieces_sink(struct piece_writer *writer)
{
    return (struct sink){ write_pieces, writer };
}

bool pieces_finish(struct piece_writer *writer, struct error *error)
{
    if (writer->piece.length && !store_piece(writer, error))
        return false;
    auto_free char *digest = digest_take(&writer->whole);
    json_put(writer->backup->manifest, json_make("'%s%s'", "sha256:", digest), "checksum");
    return true;
}

void piece_writer_free(struct piece_writer *writer)
{
    buffer_free(&writer->piece);
    digest_free(&writer->whole);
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

struct source pieces_source(struct piece_reader *reader)
{
    return (struct source){ read_pieces, reader };
}

void piece_reader_free(struct piece_reader *reader)
{
    buffer_free(&reader->piece);
}

bool pour(struct source from, struct sink to, struct error *error)
{
    char room[64 << 10];
    ssize_t count;
    while ((count = from.read(from.data, room, sizeof room, error)) > 0)
        if (to.write && !to.write(to.data, (struct span){ room, count }, error))
            return false;
    return count == 0;
}
