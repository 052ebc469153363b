#include "worker/engines/seaweedfs/state.h"

/* clang-format off */
const struct codec seaweed_settings_codec = {
    FIELDS(settings,
        FIELD(settings, replication, "replication"),
        FIELD(settings, volume_size, "volumeSize"),
        FIELD(settings, volume_growth, "volumeGrowth", .least = 1),
        FIELD(settings, volume_tls, "volumeTLS"),
        FIELD(settings, embedded_store, "embeddedStore"),
        FIELD(settings, accept_lost_volumes, "acceptLostVolumes"),
        FIELD(settings, accept_store, "acceptStore"),
        NESTED(STRUCT, settings, filer_store, "filerStore", OPEN_CODEC(secret_reference,
            FIELD(secret_reference, secret_name, "secretName"))),
        NESTED(POINTER, settings, etcd_store, "etcdStore", OPEN_CODEC(etcd_settings,
            FIELD(etcd_settings, version, "version"),
            FIELD(etcd_settings, image, "image"),
            FIELD(etcd_settings, quota, "quota"),
            FIELD(etcd_settings, member, "member")))),
    &(const struct settings){ .replication = "001", .volume_growth = 1 },
    .ignores_unknown_keys = true,
};

static const struct codec
    gap = { FIELDS(gap, FIELD(gap, entries, NULL, .required = true)), .is_bare = true },
    seal = { FIELDS(seal, FIELD(seal, pod, NULL, .required = true)), .is_bare = true };

const struct codec seaweed_holdings_codec = { FIELDS(holdings,
    NESTED(MAP, holdings, servers, "servers", CODEC(holding,
        FIELD(holding, claim, "claim"),
        FIELD(holding, pod, "pod"),
        FIELD(holding, volumes, "volumes"))),
    FIELD(holdings, lost, "lost")) };

const struct codec seaweed_facts_codec = { FIELDS(facts,
    FIELD(facts, shared_store, "sharedStore"),
    FIELD(facts, large_disk, "largeDisk"),
    FIELD(facts, last_copies, "lastCopies"),
    FIELD(facts, short_of_copies, "shortOfCopies"),
    NESTED(STRUCT, facts, store, "store", CODEC(store,
        FIELD(store, marked, "marked"),
        FIELD(store, lost, "lost"),
        FIELD(store, resets, "resets"),
        FIELD(store, disk, "disk"),
        NESTED(STRUCT, store, etcd, "etcd", CODEC(own_etcd,
            FIELD(own_etcd, version, "version"),
            FIELD(own_etcd, in_use, "inUse"),
            FIELD(own_etcd, copies, "copies"))))),
    NESTED(STRUCT, facts, holdings, "holdings", &seaweed_holdings_codec),
    NESTED(STRUCT, facts, ledger, "volumeMoves", CODEC(ledger,
        FIELD(ledger, turn, "turn"),
        NESTED(STRUCT, ledger, leaver, "leaver", CODEC(leaver,
            FIELD(leaver, move, "move"),
            FIELD(leaver, up_to, "upTo"))),
        NESTED(MAP, ledger, moves, "volumes", CODEC(volume_move,
            FIELD(volume_move, was, "was"),
            NESTED(MAP, volume_move, seals, "sealed", &seal),
            FIELD(volume_move, agreed, "agreed"),
            FIELD(volume_move, doubted, "doubted"),
            FIELD(volume_move, frozen, "frozen"),
            FIELD(volume_move, until_unix, "until"))),
        NESTED(MAP, ledger, mending, "mending", &gap),
        NESTED(MAP, ledger, miscounted, "miscounted", &gap),
        FIELD(ledger, rest_until_unix, "restUntil"),
        FIELD(ledger, failures, "failures")))) };

const struct codec seaweed_notes_codec = { FIELDS(notes,
    FIELD(notes, seen_empty, "seenEmpty"),
    FIELD(notes, tries, "tries", .most = 1000)) };

const struct codec seaweed_findings_codec = { FIELDS(findings,
    FIELD(findings, has_topology, "known"),
    FIELD(findings, volumes, "volumes"),
    FIELD(findings, lacking, "lacking"),
    FIELD(findings, differing, "differing"),
    FIELD(findings, can_repair, "canRepair"),
    FIELD(findings, untidy, "untidy"),
    NESTED(MAP, findings, mendable, "mendable", &gap),
    NESTED(POINTER, findings, holdings, "holdings", &seaweed_holdings_codec)) };

const struct codec seaweed_member_findings_codec = { FIELDS(member_findings,
    FIELD(member_findings, has_shards, "shards"),
    FIELD(member_findings, has_last_copy, "lastCopy"),
    FIELD(member_findings, stuck, "stuck")) };
/* clang-format on */
