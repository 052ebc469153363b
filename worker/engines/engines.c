#include "drover/engine.h"

extern const struct engine etcd_engine;
extern const struct engine seaweedfs_engine;
extern const struct engine cockroachdb_engine;
extern const struct engine foundationdb_engine;
extern const struct engine ytsaurus_engine;

const struct engine *const engines[] = {
    &etcd_engine,         &seaweedfs_engine, &cockroachdb_engine,
    &foundationdb_engine, &ytsaurus_engine,  NULL,
};
