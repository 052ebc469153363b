#include "drover/engine.h"

extern const struct engine etcd_engine;

const struct engine *const engines[] = {
    &etcd_engine,
    NULL,
};
