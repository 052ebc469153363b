/* When a cluster's certificates end. Parsing them is dear, so its vitals keep that. */
#include "worker/cache/cluster_state.h"

#include "drover/pki.h"

#define EARLIEST_WARNING (30 * DAYS)

static millis earlier(millis a, millis b)
{
    return a && b ? MIN(a, b) : a + b;
}

/* Lifetimes range from seconds to years, so the warning comes with a tenth of the life left. */
static void note_expiry(struct expiry *expiry, millis at_unix, millis life)
{
    millis notice = MIN(MAX(life, 0) / 10, EARLIEST_WARNING);
    expiry->at_unix = earlier(expiry->at_unix, at_unix);
    expiry->warn_at_unix = earlier(expiry->warn_at_unix, at_unix - notice);
}

static void note_validity(struct expiry *expiry, struct validity validity)
{
    if (validity.until_unix)
        note_expiry(expiry, validity.until_unix, validity.until_unix - validity.from_unix);
}

void expiry_forget_provided(struct vitals *vitals)
{
    struct expiry *expiries = vitals->expiries;
    expiries[EXPIRY_PROVIDED] = expiries[EXPIRY_PROVIDED_CA] = (struct expiry){ 0 };
}

void expiry_note_provided(struct vitals *vitals, const char *certificate, const char *ca_bundle)
{
    struct expiry *expiries = vitals->expiries;
    note_validity(&expiries[EXPIRY_PROVIDED], pki_validity(certificate));
    note_validity(&expiries[EXPIRY_PROVIDED_CA], pki_longest_validity(ca_bundle));
}

void expiry_note_generated(struct vitals *vitals, const struct child *secret)
{
    /* Its dates overstate a short life, being backdated. Renewal is due with a third left. */
    millis end = pki_validity(child_secret_value(secret, "tls.crt")).until_unix;
    if (end)
        note_expiry(&vitals->expiries[EXPIRY_GENERATED], end,
                    3 * (end - child_renewal_date(secret)));
    /* The signer comes first. */
    note_validity(&vitals->expiries[EXPIRY_GENERATED_CA],
                  pki_validity(child_secret_value(secret, "ca.crt")));
}

struct expiry first_expiry(const struct vitals *vitals)
{
    struct expiry first = { 0 };
    for (int kind = 0; kind < EXPIRY_COUNT; kind++) {
        first.warn_at_unix = earlier(first.warn_at_unix, vitals->expiries[kind].warn_at_unix);
        first.at_unix = earlier(first.at_unix, vitals->expiries[kind].at_unix);
    }
    return first;
}
