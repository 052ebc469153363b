/*
 * Plays healthy members: each listens on a loopback address of its own, and answers the calls of a
 * health check. With TLS it has its cluster's certificate, and demands a client's.
 */
#pragma once

#include "bench/tenants.h"

struct members *members_new(struct bench *b);
void members_free(struct members *members); /* accepts NULL */

/* Returns its address, or NULL unless the study has the pods of this StatefulSet answer. */
char *members_start(struct bench *b, const struct subject *subject, const char *set, int ordinal);

struct traffic {
    long endpoints, connections, checks;
};

struct traffic members_traffic(const struct bench *b); /* so far */
