#include "bench/answers.h"

#define REPLICAS 3
#define VOLUMES_PER_SERVER 7

static char *address_of(const struct subject *subject, const char *component, int ordinal, int port)
{
    return format("%s-%s-%d.%s-%s-peer.%s.svc.cluster.local:%d", subject->name, component, ordinal,
                  subject->name, component, subject->namespace, port);
}

static json_t *member_list(const struct subject *subject)
{
    json_t *list = json_array();
    for (int i = 0; i < REPLICAS; i++) {
        auto_free char *peer = address_of(subject, "member", i, 2380);
        json_array_append_new(list,
                              json_make("{ID: '%d', name: %s-member-%d, peerURLs: ['https://%s']}",
                                        i + 1, subject->name, i, peer));
    }
    return list;
}

static json_t *answer_as_etcd(const char *request, const struct subject *subject, int ordinal)
{
    json_t *answer =
        json_make("{header: {cluster_id: '7', member_id: '%d', revision: '1'}}", ordinal + 1);
    if (starts_with(request, "POST /v3/maintenance/status "))
        json_object_update_new(answer,
                               json_make("{leader: '1', dbSize: '20480', dbSizeInUse: '20480'}"));
    else if (starts_with(request, "POST /v3/cluster/member/list "))
        json_put(answer, member_list(subject), "members");
    return answer;
}

static json_t *servers_with_volumes(const struct subject *subject)
{
    json_t *servers = json_object();
    for (int i = 0; i < REPLICAS * VOLUMES_PER_SERVER; i++) {
        auto_free char *server = address_of(subject, "volume", i % REPLICAS, 8080);
        if (!json_at(servers, server))
            json_put(servers, json_array(), server);
        json_array_append_new(json_at(servers, server),
                              json_make("{Id: %d, Size: 1048576, ReplicaPlacement: {}, Ttl: {},"
                                        " Version: 3, FileCount: 100, ReadOnly: false}",
                                        i + 1));
    }
    return servers;
}

static json_t *answer_as_master(const char *request, const struct subject *subject, int ordinal)
{
    if (starts_with(request, "GET /cluster/status ")) {
        auto_free char *leader = address_of(subject, "master", 0, 9333);
        return json_make("{IsLeader: %p, Leader: %s}", json_boolean(ordinal == 0), leader);
    }
    if (starts_with(request, "GET /vol/status "))
        return json_make("{Volumes: {DataCenters: {d: {r: %p}}}}", servers_with_volumes(subject));
    json_t *nodes = json_array();
    for (int i = 0; i < REPLICAS; i++) {
        auto_free char *server = address_of(subject, "volume", i, 8080);
        json_array_append_new(nodes, json_make("{Url: %s, Max: 30}", server));
    }
    return json_make("{TopologyId: t, Topology: {Free: 69, DataCenters: [{Id: d, Racks: [{Id: r,"
                     " DataNodes: %p}]}]}}",
                     nodes);
}

const struct answers etcd_answers = {
    .set = "-member",
    .port = 2379,
    .has_tls = true,
    .once_a_check = "POST /v3/kv/range ",
    .to = answer_as_etcd,
};

const struct answers seaweedfs_answers = {
    .set = "-master",
    .port = 9333,
    .has_tls = true,
    .once_a_check = "GET /vol/status ",
    .to = answer_as_master,
};
