#include "tests/unit/unit.h"
#include "worker/model/distribution.h"

static void each_distribution_is_told_by_its_own_mark(void **state)
{
    static const struct {
        const char *version, *group, *issuer, *expected;
    } cases[] = {
        { "v1.33.5-gke.1080000", "apps", "https://container.googleapis.com/v1/p", "GKE" },
        { "v1.32.9-eks-113cf36", "apps", "https://oidc.eks.eu-west-1.amazonaws.com/id/1", "EKS" },
        { "v1.33.3", "apps", "https://eastus.oic.prod-aks.azure.com/tenant/cluster/", "AKS" },
        { "v1.33.3", "apps", "https://shop-1a2b.hcp.eastus.azmk8s.io:443", "AKS" },
        { "v1.33.3", "apps", "shop-1a2b.hcp.eastus.azmk8s.io", "AKS" },
        { "v1.31.7", "security.openshift.io", "https://kubernetes.default.svc", "OpenShift" },
        { "v1.31.7", "route.openshift.io", "https://kubernetes.default.svc", "unknown" },
        { "v1.34.1+k3s1", "apps", "https://example.com/x.azmk8s.io", "unknown" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_free char *version = format("{\n  \"gitVersion\": \"%s\"\n}", cases[i].version);
        auto_free char *groups =
            format("{\"groups\":[{\"name\":\"batch\"},{\"name\":\"%s\"}]}", cases[i].group);
        auto_free char *issuer = format("{\"issuer\":\"%s\"}", cases[i].issuer);
        struct span documents[] = { span_of(version), span_of(groups), span_of(issuer) };
        assert_string_equal(distribution_of(documents), cases[i].expected);
    }
}

static void withheld_and_garbled_documents_say_nothing(void **state)
{
    struct span documents[] = { { 0 }, span_of("<html>"), span_of("{\"issuer\":7") };
    assert_string_equal(distribution_of(documents), "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_distribution_is_told_by_its_own_mark),
        cmocka_unit_test(withheld_and_garbled_documents_say_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
