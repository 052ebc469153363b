/* What the members of a healthy cluster say to a health check. */
#pragma once

#include "bench/tenants.h"

struct answers {
    const char *set; /* the end of the name of the StatefulSet whose pods answer */
    int port;
    bool has_tls;
    const char *once_a_check; /* how one of a check's requests begins */
    json_t *(*to)(const char *request, const struct subject *subject, int ordinal);
};

extern const struct answers etcd_answers, seaweedfs_answers;
