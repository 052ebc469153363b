/* A backup's stream, which is stored in pieces, so that one of them is all that memory holds. */
#pragma once

#include "mover/catalog.h"
#include "mover/digest.h"

#define PIECE_SIZE (16 << 20)

/* Both start zeroed but for their backup. */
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

struct sink pieces_sink(struct piece_writer *writer);
bool pieces_finish(struct piece_writer *writer, struct error *error); /* sets the checksum */
void piece_writer_free(struct piece_writer *writer);

/* It hands out no byte of a piece before the whole piece has proved sound. */
struct source pieces_source(struct piece_reader *reader);
void piece_reader_free(struct piece_reader *reader);

bool pour(struct source from, struct sink to,
          struct error *error); /* without a sink it only reads */
