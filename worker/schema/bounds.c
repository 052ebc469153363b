#include "worker/schema/bounds.h"

#define FILLS_DISK "a member would crash on a full disk before it raised its alarm"
#define IS_KILLED "the server would be killed before it kept to that"

const struct bound bounds[] = {
    { "etcd", "member", .setting = "quota", .copies = 1, .usual = "2Gi", .usual_share = 8,
      .harm = FILLS_DISK },
    { "etcd", "member", .flag = "quota-backend-bytes", .copies = 1, .harm = FILLS_DISK },
    { "seaweedfs", "volume", .setting = "volumeSize", .copies = 2, .usual = "1Gi",
      .harm = "a server needs room for a volume and for the copy that compacts it" },
    { "cockroachdb", .flag = "cache", .room = OF_MEMORY, .copies = 1, .harm = IS_KILLED },
    { "cockroachdb", .flag = "max-sql-memory", .room = OF_MEMORY, .copies = 1, .harm = IS_KILLED },
    { "foundationdb", .flag = "cache_memory", .room = OF_MEMORY, .copies = 1, .harm = IS_KILLED },
    { "foundationdb", .flag = "storage_memory", .room = OF_MEMORY, .copies = 1, .harm = IS_KILLED },
    { 0 },
};

const struct quorum quorums[] = {
    { "etcd", "member" },
    { "seaweedfs", "master", true },
    { "ytsaurus", "master", true },
    { 0 },
};
