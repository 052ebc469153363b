/* When a cluster's certificates end. Parsing them is dear, so its vitals keep that. */
#pragma once

#include "drover/vitals.h"
#include "worker/cache/child.h"

void expiry_forget_provided(struct vitals *vitals);
void expiry_note_provided(struct vitals *vitals, const char *certificate, const char *ca_bundle);
void expiry_note_generated(struct vitals *vitals, const struct child *secret);
struct expiry first_expiry(const struct vitals *vitals);
