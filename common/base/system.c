/* The little that is asked of the operating system outside the event loop. */
#include "drover/base.h"

#include <errno.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <time.h>

static millis read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECONDS + time.tv_nsec / 1000000;
}

millis clock_now(void)
{
    return read_clock(CLOCK_BOOTTIME); /* unlike CLOCK_MONOTONIC, it counts through a suspend */
}

millis clock_unix(void)
{
    return read_clock(CLOCK_REALTIME);
}

void random_bytes(void *bytes, size_t length)
{
    if (RAND_bytes(bytes, (int)length) != 1) {
        fputs("the system has no randomness to give\n", stderr);
        abort();
    }
}

bool read_file(const char *path, size_t limit, struct buffer *content, struct error *error)
{
    FILE *file = equal(path, "-") ? stdin : fopen(path, "rbe");
    if (!file)
        return error_set(error, "%s: %s", path, strerror(errno));

    auto_buffer bytes = { 0 };
    char chunk[16384];
    for (size_t got; bytes.length <= limit && (got = fread(chunk, 1, sizeof(chunk), file));)
        buffer_add(&bytes, chunk, got);
    int failure = ferror(file) ? errno : 0;
    if (file != stdin)
        fclose(file);

    if (failure)
        return error_set(error, "%s: %s", path, strerror(failure));
    if (bytes.length > limit)
        return error_set(error, "%s: larger than the limit of %zu bytes", path, limit);
    buffer_add(content, bytes.data, bytes.length);
    return true;
}
