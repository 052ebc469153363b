/* What the files of the etcd engine share. */
#pragma once

#include "worker/pipeline/pass.h"

#define ETCD_CLIENT_PORT 2379
#define ETCD_PEER_PORT 2380
#define ETCD_METRICS_PORT 2381

extern const struct role etcd_member;
extern const struct certificate etcd_server_certificate, etcd_peer_certificate;
extern const struct member_ops etcd_member_ops;
extern const struct phase etcd_maintenance[], etcd_recover_quorum[];

extern const struct backup_ops etcd_backup;

const char *etcd_client_url(const struct cluster *cluster);
const char *etcd_cluster_token(const struct cluster *cluster);
const char *etcd_peer_url(const struct member *m);
double etcd_quota(const struct component *c);
json_t *etcd_pod(struct pass *p, const struct component *c, const struct member *none);

/* ---- Who may start without data (bootstrap.c) ---- */

json_t *etcd_config(struct pass *p, const struct component *c);

/* From the first quorum on, a member without data may only join, never found a cluster anew. */
enum verdict etcd_note_first_quorum(struct pass *p, const struct component *none);

/* Before clients get their Secret. A founder that has still not started then joins as a learner. */
enum verdict etcd_end_founding(struct pass *p, const struct component *none);

/* Before a learner with this id may vote: done once it can no longer start on an empty disk. */
enum verdict etcd_bind_to_disk(struct pass *p, const struct member *m, const char *id);

/* Whether it exits because it has no data. Its claim may be the same, so only its log tells. */
enum verdict etcd_is_turned_away(struct pass *p, const struct member *m, bool *turned_away);

/* ---- Calls (gateway.c) ---- */

struct etcd_reply {
    const json_t *body; /* NULL unless the call succeeded */
    int status;         /* 0: no answer */
    const char *error;
};

/* POSTs `request` (stolen) to /v3/<path> of the JSON gateway. Waits only for the answer. */
enum verdict etcd_call(struct pass *p, const struct member *m, const char *path, json_t *request,
                       struct etcd_reply *reply);

/* Ids are decimal strings on the wire, and hexadecimal for people, as etcdctl shows them. */
const char *etcd_id_for_people(struct pass *p, const char *decimal);
const char *etcd_id_for_wire(struct pass *p, const char *hexadecimal);

/* The entry of a member list with this member's peer URL; an unstarted joiner has no name. */
const json_t *etcd_entry_of(const json_t *list, const struct member *m);

/* A healthy voter other than `except` to send calls to, the leader if possible; or NULL. */
const struct member *etcd_contact(struct pass *p, const struct member *except);

enum verdict etcd_confirm(struct pass *p, const struct health *last);
enum verdict etcd_observe(struct pass *p, struct health *health);
bool etcd_needs_maintenance(struct pass *p);

/* A recovery whose journal is lost must not leave members to found clusters of their own. */
enum verdict etcd_end_abandoned_recovery(struct pass *p, const struct component *none);
