#include "worker/model/distribution.h"

#include "drover/scan.h"

const char *const clue_paths[CLUE_COUNT] = {
    [CLUE_VERSION] = "/version",
    [CLUE_GROUPS] = "/apis",
    [CLUE_ISSUER] = "/.well-known/openid-configuration",
};

static bool has_group(struct span document, const char *name)
{
    for (struct span rest = scan_at(document, "groups"), group; scan_next_element(&rest, &group);)
        if (scan_is(scan_at(group, "name"), name))
            return true;
    return false;
}

/* AKS reports a plain version, but issues its tokens from a domain of its own. */
static bool is_issued_by_aks(struct span document)
{
    auto_free char *issuer = scan_string(scan_at(document, "issuer"));
    if (!issuer)
        return false;
    char *host = issuer + (starts_with(issuer, "https://") ? strlen("https://") : 0);
    host[strcspn(host, ":/")] = '\0';
    return ends_with(host, ".azmk8s.io") || ends_with(host, ".prod-aks.azure.com");
}

const char *distribution_of(const struct span documents[CLUE_COUNT])
{
    /* First, as it runs on every cloud. Its routes are also installed elsewhere; this is not. */
    if (has_group(documents[CLUE_GROUPS], "security.openshift.io"))
        return "OpenShift";
    auto_free char *version = scan_string(scan_at(documents[CLUE_VERSION], "gitVersion"));
    if (contains(version, "-gke."))
        return "GKE";
    if (contains(version, "-eks-"))
        return "EKS";
    return is_issued_by_aks(documents[CLUE_ISSUER]) ? "AKS" : "unknown";
}
