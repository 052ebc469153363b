#include "tests/unit/unit.h"
#include "worker/daemon/transport.h"

static void assert_target(const struct request *request, const char *expected)
{
    auto_free char *target = request_target(request, 10 * SECONDS);
    assert_string_equal(target, expected);
}

static void the_server_gives_up_on_a_write_before_the_worker(void **state)
{
    assert_target(&(struct request){ .method = "DELETE", .path = "/p" }, "/p?timeout=9500ms");
    assert_target(&(struct request){ .method = "PATCH", .path = "/p?force=true" },
                  "/p?force=true&timeout=9500ms");
    assert_target(&(struct request){ .method = "GET", .path = "/p" }, "/p");
}

static void a_database_is_addressed_by_the_name_in_its_certificate(void **state)
{
    struct request request = { .type = REQUEST_HTTP,
                               .path = "/health",
                               .http = { .address = "fd00::7", .port = 2379 } };
    assert_target(&request, "http://[fd00::7]:2379/health");
    request.http.host = "db-0.db-peer";
    request.http.ca = "PEM";
    assert_target(&request, "https://db-0.db-peer:2379/health");
}

static void probes_and_reads_are_not_writes(void **state)
{
    assert_true(request_is_write(&(struct request){ .method = "PUT" }));
    assert_false(request_is_write(&(struct request){ .method = "GET", .blocking = true }));
    assert_true(request_is_write(&(struct request){ .type = REQUEST_EXEC, .blocking = true }));
    assert_false(request_is_write(&(struct request){ .type = REQUEST_HTTP, .method = "POST" }));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_server_gives_up_on_a_write_before_the_worker),
        cmocka_unit_test(a_database_is_addressed_by_the_name_in_its_certificate),
        cmocka_unit_test(probes_and_reads_are_not_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
