/*
 * Plays healthy etcd members: each listens on a loopback address of its own, with its cluster's
 * certificate, demands a client's, and answers the calls of a health check.
 */
#pragma once

#include "bench/tenants.h"

struct members *members_new(struct bench *b);
void members_free(struct members *members); /* accepts NULL */

/* Returns its address, or NULL if the study has no members that answer. */
char *members_start(struct bench *b, const struct subject *subject, int ordinal);

struct traffic {
    long endpoints, connections, quorum_reads;
};

struct traffic members_traffic(const struct bench *b); /* so far */
