/* How a pass keeps its tenant's vitals. */
#pragma once

#include "worker/pass/pass.h"

/* Ends every pass, whatever it did. */
void take_vitals(struct pass *p);

/* The user's certificates are known only to the step that checks them. */
void vitals_forget_provided(struct pass *p);
void vitals_note_provided(struct pass *p, const char *certificate, const char *ca_bundle);
