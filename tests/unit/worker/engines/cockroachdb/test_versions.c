#include "tests/unit/unit.h"
#include "worker/engines/cockroachdb/cockroachdb.h"

static const struct change {
    const char *from, *to, *preserved, *refusal;
} changes[] = {
    { "25.2.9", "25.2.1" },
    { "25.4.1", "25.4.2", "25.2" },
    { "25.2.9", "25.3.0" },
    { "25.2.9", "25.4.1" },
    { "25.2.9", "25.4.1", "25.2" },
    { "25.4.1", "26.2.5" },
    { "24.3.0", "25.2.0" },
    { "23.2.0", "24.1.0" },
    { "25.4.1", "25.2.3", "25.2" },
    { "25.2.9", "26.1.0", NULL, "to 25.4 first" },
    { "25.3.0", "26.1.0", NULL, "to 25.4 first" },
    { "24.1.0", "25.1.0", NULL, "to 24.3 first" },
    { "23.1.0", "24.1.0", NULL, "to 23.2 first" },
    { "25.4.1", "26.2.5", "25.2", "FinalizeUpgrade" },
    { "25.4.1", "25.2.9", NULL, "not finalised" },
    { "25.4.1", "25.3.0", "25.2", "that it came from" },
};

static void changes_follow_the_release_policy(void **state)
{
    for (const struct change *change = changes; change < changes + ARRAY_LEN(changes); change++) {
        struct facts facts = { .preserved_series = change->preserved };
        struct cluster cluster = { .facts = &facts };
        struct version from = { 0 }, to = { 0 };
        struct error error = { "allowed" };
        const struct phase *procedure = NULL;
        assert_true(parse_version(change->from, &from) && parse_version(change->to, &to));
        bool allowed = cockroach_plan_upgrade(&cluster, from, to, &procedure, &error);
        assert_contains(error.text, change->refusal ? change->refusal : "allowed");
        assert_int_equal(allowed, !change->refusal);
        assert_int_equal(procedure != NULL,
                         allowed && (from.major != to.major || from.minor != to.minor));
        scratch_free();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(changes_follow_the_release_policy) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
