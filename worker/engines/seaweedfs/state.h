/* The engine's parts of the spec, the record, the journal and a health check. */
#pragma once

#include "drover/engine.h"

struct settings {
    const char *replication;
    const json_t *volume_size;
    int volume_growth;
    bool volume_tls, embedded_store;
    const json_t *accept_lost_volumes;
    const char *accept_store;
    struct secret_reference filer_store;
    const struct etcd_settings {
        const char *version, *image;
        const json_t *quota, *member;
    } * etcd_store;
};

/* Where the filer keeps the names of all files. */
struct store {
    bool marked;      /* a filer has put the cluster's mark there, and none may serve without it */
    bool lost;        /* the mark was missed, and no filer has found it since */
    int64_t resets;   /* how many losses the user has accepted */
    const char *disk; /* what backups are filed under, once that is not the filer's present claim */
    struct own_etcd {
        const char *version; /* NULL: there is none */
        bool in_use;         /* not while names move there */
        int64_t copies;      /* that have been begun, each under keys of its own */
    } etcd;
};

/* In these maps, a volume's name is its id in decimal. */
struct gap {
    struct gap *next;
    const char *name;
    int64_t entries; /* by which the counters of the volume's copies differ */
};

/* A copy that Drover has made read-only, or is about to. It ends with the pod. */
struct seal {
    struct seal *next;
    const char *name, *pod; /* a member, and a uid */
};

/* From before a volume's first change until it takes writes again. */
struct volume_move {
    struct volume_move *next;
    const char *name;
    const char *was; /* a digest of its servers at first */
    struct seal *seals;
    bool agreed;         /* its indexes were found alike, and it has taken no write since */
    const char *doubted; /* a digest of counters that differed all the same */
    const char *frozen;  /* the address of a copy that was read-only already when it was copied */
    millis until_unix;   /* when the seals may go; 0: the move is under way */
};

struct ledger {
    int64_t turn; /* counts the saves */
    struct leaver {
        const char *move;
        int64_t up_to; /* the highest volume that it had to give away in person */
    } leaver;
    struct volume_move *moves;
    struct gap *mending;    /* these are being compared for their own sake */
    struct gap *miscounted; /* their counters differ although their indexes do not */
    millis rest_until_unix; /* work that can wait does so after a failure */
    int failures;
};

/* Who had which volumes when last seen. Sets of ids are text: "1 2 9". */
struct holdings {
    struct holding {
        struct holding *next;
        const char *name, *claim, *pod, *volumes; /* a member, two uids and a set */
    } * servers;
    const char *lost;
};

/* What the database cannot tell later. */
struct facts {
    bool shared_store, large_disk;  /* how names and indexes were first stored */
    const char *const *last_copies; /* the servers that may hold the only copy of something */
    bool short_of_copies;           /* a volume lacks a copy, or its copies differ */
    struct store store;
    struct holdings holdings;
    struct ledger ledger;
};

struct notes {
    const char *seen_empty; /* the uid of a pod that had no shards left when it was fenced */
    int tries;              /* of MoveFilerStore's copy, that have failed */
};

struct findings {
    bool has_topology; /* if not, the rest says nothing */
    int volumes, lacking, differing;
    bool can_repair, untidy;
    struct gap *mendable;
    struct holdings *holdings; /* NULL unless the record's should change */
};

/* Of a volume server. It is healthy if the masters list it. */
struct member_findings {
    bool has_shards, has_last_copy;
    bool stuck; /* it leaves, and one of its volumes has nowhere to go */
};

extern const struct codec seaweed_settings_codec, seaweed_facts_codec, seaweed_holdings_codec,
    seaweed_notes_codec, seaweed_findings_codec, seaweed_member_findings_codec;

/* An empty struct, for the front of a list or a map. */
#define PREPEND_NEW(list)                                                                          \
    ({                                                                                             \
        __typeof__(list) new_ = keep_zeroed(1, sizeof(*new_));                                     \
        new_->next = (list);                                                                       \
        (list) = new_;                                                                             \
    })
#define each_link(item, list)                                                                      \
    for (__typeof__ (&*(list))(item) = (list); (item); (item) = (item)->next)
