/* Which Kubernetes this is, from documents that every service account may read. */
#pragma once

#include "drover/base.h"

enum clue { CLUE_VERSION, CLUE_GROUPS, CLUE_ISSUER, CLUE_COUNT };

extern const char *const clue_paths[CLUE_COUNT];

/* "GKE", "EKS", "AKS", "OpenShift" or "unknown". A document that the server withheld is empty. */
const char *distribution_of(const struct span documents[CLUE_COUNT]);
