#pragma once

#include "worker/model/cluster.h"

/* Whether the component's client Service has an endpoint. Other pools of its role are not in it. */
static inline bool has_ready_member(const struct component *c)
{
    each_member(m, c)
        if (member_is_ready(m))
            return true;
    return false;
}
