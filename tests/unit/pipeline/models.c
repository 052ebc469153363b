#include "tests/unit/pipeline/world.h"

const struct model *const models[] = {
    &etcd_model,
    NULL,
};
