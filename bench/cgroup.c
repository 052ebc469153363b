#include "bench/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOT_V1 "/sys/fs/cgroup/cpu"
#define ROOT_V2 "/sys/fs/cgroup"
#define PERIOD_MICROSECONDS 100000 /* the kernel's default, and the kubelet's */

static bool is_v1(void)
{
    return access(ROOT_V1 "/cpu.cfs_quota_us", F_OK) == 0;
}

static const char *root(void)
{
    return is_v1() ? ROOT_V1 : ROOT_V2;
}

bool cgroups_usable(void)
{
    auto_buffer controllers = { 0 };
    read_file(ROOT_V2 "/cgroup.subtree_control", 1024, &controllers, &(struct error){ 0 });
    return access(root(), W_OK) == 0 && (is_v1() || contains(buffer_text(&controllers), "cpu "));
}

static char *group_of(const struct bench *b, const struct child_process *process)
{
    return format("%s/%s-%s", root(), b->prefix, process->identity);
}

static bool write_number(const char *group, const char *file, long number)
{
    auto_free char *path = format("%s/%s", group, file), *text = format("%ld", number);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;
    if (fd >= 0)
        close(fd);
    return written;
}

bool cgroup_cap(struct bench *b, const struct child_process *process, int percent)
{
    auto_free char *group = group_of(b, process);
    long quota = PERIOD_MICROSECONDS / 100L * percent;
    if (mkdir(group, 0755) == 0 &&
        write_number(group, is_v1() ? "cpu.cfs_quota_us" : "cpu.max", quota) &&
        write_number(group, "cgroup.procs", process->pid))
        return true;
    return bench_fail(b, "cap %s with cgroup %s: %s", process->identity, group, strerror(errno));
}

void cgroup_release(struct bench *b, const struct child_process *process)
{
    auto_free char *group = group_of(b, process);
    if (process->state != ENDED && access(group, F_OK) == 0)
        write_number(root(), "cgroup.procs", process->pid);
    rmdir(group);
}
