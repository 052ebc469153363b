/*
 * A list leaves the text of thousands of children waiting for their first pass. Were it allocated
 * between the children, no page would be empty once it is freed. So it is packed into blocks.
 */
#include "worker/cache/child.h"

#define BLOCK_SIZE (64 << 10)

/* Each text follows the address of its block. */
struct block {
    size_t users, used;
    char bytes[BLOCK_SIZE];
};

static struct block *filling; /* counts as a user */

static void release(struct block *block)
{
    if (block && !--block->users)
        free(block);
}

void child_end_packing(void)
{
    release(TAKE(filling));
}

void child_pack_text(struct child *child)
{
    size_t size = child->text ? strlen(child->text) + 1 : 0, room = sizeof filling + size;
    if (!size || room > BLOCK_SIZE / 4)
        return;
    if (!filling || filling->used + room > BLOCK_SIZE) {
        child_end_packing();
        filling = xmalloc(sizeof *filling);
        filling->users = 1;
        filling->used = 0;
    }
    char *place = memcpy(filling->bytes + filling->used, &filling, sizeof filling);
    auto_free char *loose = child->text;
    child->text = memcpy(place + sizeof filling, loose, size);
    child->text_is_packed = true;
    filling->used += room;
    filling->users++;
}

void child_drop_text(struct child *child)
{
    struct block *block = NULL;
    if (child->text_is_packed)
        memcpy(&block, child->text - sizeof block, sizeof block);
    else
        free(child->text);
    release(block);
    child->text = NULL;
    child->text_is_packed = false;
}
