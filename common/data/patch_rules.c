/* The patchStrategy and patchMergeKey tags of Kubernetes' core/v1 types. */
#include "common/data/patch_rules.h"

static const struct patch_rule metadata[] = {
    { "finalizers", NULL, true, NULL },
    { "ownerReferences", NULL, true, "uid" },
    { NULL },
};

static const struct patch_rule claim_template[] = {
    { "metadata", metadata },
    { NULL },
};

static const struct patch_rule ephemeral_source[] = {
    { "volumeClaimTemplate", claim_template },
    { NULL },
};

static const struct patch_rule volume[] = {
    { "ephemeral", ephemeral_source },
    { NULL },
};

static const struct patch_rule container[] = {
    { "env", NULL, true, "name" },
    { "ports", NULL, true, "containerPort" },
    { "volumeDevices", NULL, true, "devicePath" },
    { "volumeMounts", NULL, true, "mountPath" },
    { NULL },
};

static const struct patch_rule pod_spec[] = {
    { "containers", container, true, "name" },
    { "ephemeralContainers", container, true, "name" },
    { "hostAliases", NULL, true, "ip" },
    { "imagePullSecrets", NULL, true, "name" },
    { "initContainers", container, true, "name" },
    { "resourceClaims", NULL, true, "name" },
    { "schedulingGates", NULL, true, "name" },
    { "topologySpreadConstraints", NULL, true, "topologyKey" },
    { "volumes", volume, true, "name" },
    { NULL },
};

static const struct patch_rule pod_template[] = {
    { "metadata", metadata },
    { "spec", pod_spec },
    { NULL },
};

const struct patch_rule *patch_rules(enum patch_target target)
{
    return target == PATCH_POD_TEMPLATE ? pod_template : claim_template;
}

struct patch_rule patch_rule_for(const struct patch_rule *rules, const char *field)
{
    for (; rules && rules->field; rules++)
        if (equal(rules->field, field))
            return *rules;
    return (struct patch_rule){ field };
}
