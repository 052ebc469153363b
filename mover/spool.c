#include "mover/spool.h"

#include <errno.h>
#include <unistd.h>

bool spool_open(struct spool *spool, const char *folder, struct error *error)
{
    auto_free char *path = format("%s/spool", folder);
    spool->file = fopen(path, "w+e");
    if (!spool->file)
        return error_set(error, "%s: %s", path, strerror(errno));
    unlink(path);
    return true;
}

void spool_close(struct spool *spool)
{
    if (spool->file)
        fclose(TAKE(spool->file));
}

static bool write_spool(void *data, struct span bytes, struct error *error)
{
    struct spool *spool = data;
    for (size_t done = 0; done < bytes.length;) {
        ssize_t count = pwrite(fileno(spool->file), bytes.data + done, bytes.length - done,
                               (off_t)spool->length);
        if (count < 0)
            return error_set(error, "the Job's scratch space: %s", strerror(errno));
        done += count;
        spool->length += count;
    }
    return true;
}

struct sink spool_sink(struct spool *spool)
{
    spool->length = 0;
    return (struct sink){ write_spool, spool };
}

static ssize_t read_spool(void *data, char *room, size_t size, struct error *error)
{
    struct spool *spool = data;
    ssize_t count = pread(fileno(spool->file), room, MIN(size, spool->length - spool->given),
                          (off_t)spool->given);
    if (count < 0)
        error_set(error, "the Job's scratch space: %s", strerror(errno));
    else
        spool->given += count;
    return count;
}

struct source spool_source(struct spool *spool)
{
    spool->given = 0;
    return (struct source){ read_spool, spool };
}
