#include "drover/base.h"

#include <jansson.h>
#include <malloc.h>
#include <stdio.h>

static void *or_die(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return or_die(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return or_die(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return or_die(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return text ? xstrndup(text, strlen(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    char *copy = xmalloc(length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *vformat(const char *pattern, va_list args)
{
    char room[256], *text = NULL; /* vasprintf allocates several times, even for a short text */
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(room, sizeof room, pattern, again);
    va_end(again);
    if (length >= 0 && (size_t)length < sizeof room)
        return xstrndup(room, length);
    return or_die(vasprintf(&text, pattern, args) < 0 ? NULL : text);
}

char *format(const char *pattern, ...)
{
    return format_arguments(pattern);
}

void free_pointer(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

/*
 * A pass makes and frees thousands of small JSON values, and malloc's own cache holds seven of each
 * size. These are its blocks all the same, so text from jansson may be given to free.
 */
#define GRAIN 16
#define LARGEST_SPARE 160
#define MOST_SPARES 512 /* of each size */

static __thread struct shelf {
    void *first; /* each holds the address of the next */
    int count;
} shelves[LARGEST_SPARE / GRAIN + 1];

static void *take_block(size_t size)
{
    /* malloc's usable sizes are half a grain more than a multiple of it. */
    size_t place = MAX((size + GRAIN / 2 - 1) / GRAIN, 1);
    if (place >= ARRAY_LEN(shelves) || !shelves[place].first)
        return xmalloc(size);
    void *block = shelves[place].first;
    shelves[place] = (struct shelf){ *(void **)block, shelves[place].count - 1 };
    return block;
}

static void return_block(void *block)
{
    size_t size = malloc_usable_size(block), place = (size - GRAIN / 2) / GRAIN;
    if (size < GRAIN || place >= ARRAY_LEN(shelves) || shelves[place].count >= MOST_SPARES) {
        free(block);
        return;
    }
    *(void **)block = shelves[place].first;
    shelves[place] = (struct shelf){ block, shelves[place].count + 1 };
}

void give_back_memory(void)
{
    /* Spare blocks lie all over the heap, and each would keep a page. */
    for (size_t place = 1; place < ARRAY_LEN(shelves); place++)
        while (shelves[place].first)
            free(take_block(place * GRAIN));
    malloc_trim(0);
}

/* jansson's hooks are global and must be set before its first use. */
__attribute__((constructor)) static void hook_jansson(void)
{
    /* Reuse would hide faults from the sanitizer. */
    json_set_alloc_funcs(SANITIZED ? xmalloc : take_block, SANITIZED ? free : return_block);
}
