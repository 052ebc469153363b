#include "tests/unit/world/world.h"

const struct model *const models[] = {
    &etcd_model, &seaweedfs_model, &cockroachdb_model, &foundationdb_model, &ytsaurus_model, NULL,
};
