/* One copy of a text that many hold. */
#include <uthash.h>

#include "drover/base.h"

struct shared {
    UT_hash_handle hh;
    size_t users;
    char text[];
};

static struct shared *pool;

const char *share_text(struct span text)
{
    struct shared *found;
    HASH_FIND(hh, pool, text.data, text.length, found);
    if (!found) {
        found = xcalloc(1, sizeof *found + text.length + 1);
        memcpy(found->text, text.data, text.length);
        HASH_ADD(hh, pool, text[0], text.length, found);
    }
    found->users++;
    return found->text;
}

void release_text(const char *text)
{
    struct shared *shared = text ? (struct shared *)(text - offsetof(struct shared, text)) : NULL;
    if (!shared || --shared->users)
        return;
    HASH_DEL(pool, shared);
    free(shared);
}
