/* The claims of a component's members. */
#pragma once

#include "worker/pass/pass.h"

const json_t *wanted_claim_size(const struct component *c); /* NULL: the role has no disk */
double quantity_of(const json_t *size);

/* With the recorded size, the user's override and a hash annotation. NULL after pass_fail. */
json_t *build_claim_template(struct pass *p, const struct component *c);

enum verdict ensure_claim(struct pass *p, const struct member *member); /* without a StatefulSet */

/* A StatefulSet would mount any claim of the right name, so look before it does. */
enum verdict require_claim_name_free(struct pass *p, const struct member *member);
