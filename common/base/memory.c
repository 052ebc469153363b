#include "drover/base.h"

#include <jansson.h>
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
    char *text = NULL;
    return or_die(vasprintf(&text, pattern, args) < 0 ? NULL : text);
}

char *format(const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    char *text = vformat(pattern, args);
    va_end(args);
    return text;
}

void free_pointer(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

/* jansson's hooks are global and must be set before its first use. */
__attribute__((constructor)) static void hook_jansson(void)
{
    json_set_alloc_funcs(xmalloc, free);
}
