/*
 * Many files in one stream. A frame is a letter, a length of four bytes (big-endian) and as many
 * bytes. Content has no length up front, so a file may be read while it is stored.
 */
#pragma once

#include "mover/transfer.h"

#define LARGEST_FRAME (8 << 20)

enum frame_type {
    FRAME_PATH = 'P', /* begins a file's content, in place of any that it had */
    FRAME_DATA = 'D',
    FRAME_ENTRY = 'E',  /* the filer's own description: a folder, a NUL, and its Entry */
    FRAME_REMOVE = 'X', /* a path whose file went while it was read */
    FRAME_END = 'Z',
};

bool frame_write(struct sink sink, enum frame_type type, struct span payload, struct error *error);

/* Starts zeroed but for its source. */
struct frame_reader {
    struct source source;
    enum frame_type type;
    struct buffer payload;
    size_t given; /* of a FRAME_DATA */
};

bool frame_next(struct frame_reader *reader, struct error *error);
void frame_reader_free(struct frame_reader *reader);

/* After a FRAME_PATH: the content. At its end, the reader has the frame that follows it. */
struct source frame_content(struct frame_reader *reader);
