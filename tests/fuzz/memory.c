#include "tests/fuzz/fuzz.h"

/* The sanitizer's own names. It calls the hooks for each allocation. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
size_t __sanitizer_get_allocated_size(const void *block);
int __sanitizer_get_ownership(const void *block);
void __sanitizer_malloc_hook(const void *block, size_t size);
void __sanitizer_free_hook(const void *block);

static __thread int64_t live, peak;

void __sanitizer_malloc_hook(const void *block, size_t size)
{
    live += (int64_t)size;
    peak = MAX(peak, live);
}

void __sanitizer_free_hook(const void *block)
{
    if (__sanitizer_get_ownership(block))
        live -= (int64_t)__sanitizer_get_allocated_size(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */

size_t memory_peak(void)
{
    size_t most = peak;
    live = peak = 0;
    return most;
}
