#include "drover/engine.h"

extern const struct engine etcd_engine;
extern const struct engine seaweedfs_engine;
extern const struct engine foundationdb_engine;

const struct engine *const engines[] = {
    &etcd_engine,
    &seaweedfs_engine,
    &foundationdb_engine,
    NULL,
};
