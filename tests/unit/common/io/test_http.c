/* The HTTP client against a scripted server on loopback, which runs in a thread. */
#include "tests/unit/unit.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "drover/http.h"
#include "drover/loop.h"
#include "drover/pki.h"

#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
#define ENDLESS "HTTP/1.1 200 OK\r\n\r\nsome of an endless body"
#define HANG_UP "hang up"
#define SILENCE ""

static struct {
    int fd, port;
    char *url;
    const char *const *script; /* one reply for each request */
    SSL_CTX *tls;
    pthread_t thread;
    atomic_int connections, requests;
    char request[4096]; /* the last one */
} server;

static struct http_client *client;

static void converse(int fd, SSL *tls)
{
    char bytes[sizeof(server.request)];
    for (ssize_t count; (count = tls ? SSL_read(tls, bytes, sizeof(bytes) - 1)
                                     : read(fd, bytes, sizeof(bytes) - 1)) > 0;) {
        bytes[count] = '\0';
        if (!contains(bytes, " HTTP/1.1\r\n"))
            continue;
        memcpy(server.request, bytes, count + 1);
        const char *reply = server.script[server.requests++];
        if (equal(reply, HANG_UP))
            return;
        if (*reply &&
            (tls ? SSL_write(tls, reply, (int)strlen(reply)) : write(fd, reply, strlen(reply))) < 0)
            return;
    }
}

static void *serve(void *unused)
{
    for (int fd; (fd = accept(server.fd, NULL, NULL)) >= 0; close(fd)) {
        server.connections++;
        SSL *tls = server.tls ? SSL_new(server.tls) : NULL;
        if (!tls || (SSL_set_fd(tls, fd) && SSL_accept(tls) == 1))
            converse(fd, tls);
        SSL_free(tls);
    }
    return NULL;
}

#define play(...)                                                                                  \
    static const char *const script[] = { __VA_ARGS__ };                                           \
    server.script = script;                                                                        \
    assert_int_equal(listen(server.fd, 8), 0);                                                     \
    assert_int_equal(pthread_create(&server.thread, NULL, serve, NULL), 0)

static int set_up(void **state)
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(address);
    memset(&server, 0, sizeof(server));
    server.fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(server.fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(server.fd, (struct sockaddr *)&address, &size), 0);
    server.port = ntohs(address.sin_port);
    server.url = format("http://127.0.0.1:%d/path", server.port);
    client = http_client_new("test/1", false);
    return 0;
}

static int tear_down(void **state)
{
    http_client_free(TAKE(client));
    loop_close();
    shutdown(server.fd, SHUT_RDWR);
    if (server.script)
        pthread_join(server.thread, NULL);
    close(server.fd);
    SSL_CTX_free(server.tls);
    free(server.url);
    return 0;
}

struct result {
    int calls;
    struct http_reply reply;
    char body[64];
    struct http_call *call;
};

static void keep_reply(void *data, const struct http_reply *reply)
{
    struct result *result = data;
    result->calls++;
    result->reply = *reply;
    assert_true((reply->outcome == HTTP_ANSWERED) == !reply->error);
    snprintf(result->body, sizeof(result->body), "%s", reply->body.data);
}

static struct result fetch(struct http_request request)
{
    struct result result = { 0 };
    request.url = request.url ? request.url : server.url;
    result.call = http_send(client, &request, keep_reply, &result);
    assert_int_equal(result.calls, 0);
    loop_run();
    return result;
}

#define outcome_of(...) fetch((struct http_request){ __VA_ARGS__ }).reply.outcome

static void a_request_arrives_whole_and_ignores_proxy_variables(void **state)
{
    play("HTTP/1.1 429 Busy\r\nRetry-After: 3\r\nContent-Length: 2\r\n\r\nno");
    setenv("http_proxy", server.url, 1);
    struct result result = fetch((struct http_request){ .method = "PUT",
                                                        .headers = (const char *[]){ "A: b", NULL },
                                                        .content_type = "text/x",
                                                        .body = span_of("body") });
    unsetenv("http_proxy");
    assert_int_equal(result.calls, 1);
    assert_int_equal(result.reply.status, 429);
    assert_int_equal(result.reply.retry_after, 3 * SECONDS);
    assert_string_equal(result.body, "no");
    assert_true(starts_with(server.request, "PUT /path HTTP/1.1"));
    assert_contains(server.request, "User-Agent: test/1\r\n");
    assert_contains(server.request, "A: b\r\nContent-Type: text/x\r\n");
    assert_true(ends_with(server.request, "\r\n\r\nbody"));
}

static void a_redirect_is_only_a_reply(void **state)
{
    play("HTTP/1.1 302 Found\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n", OK);
    assert_int_equal(fetch((struct http_request){ 0 }).reply.status, 302);
}

static void connections_are_reused_unless_fresh(void **state)
{
    play(OK, OK, OK);
    assert_int_equal(outcome_of(.connection = CONNECTION_OWN), HTTP_ANSWERED);
    assert_int_equal(outcome_of(0), HTTP_ANSWERED);
    assert_int_equal(outcome_of(0), HTTP_ANSWERED);
    assert_int_equal(server.connections, 2);
}

static void only_a_get_is_repeated(void **state)
{
    play(OK, HANG_UP, OK, HANG_UP, OK);
    assert_int_equal(outcome_of(0), HTTP_ANSWERED);
    assert_int_equal(outcome_of(0), HTTP_ANSWERED);
    assert_int_equal(outcome_of(.method = "POST"), HTTP_BROKEN);
    assert_int_equal(server.requests, 4);
}

static void failures_are_told_apart(void **state)
{
    struct result refused = fetch((struct http_request){ 0 });
    assert_true(refused.reply.outcome == HTTP_NO_CONNECTION && !refused.reply.sent);
    play(OK, ENDLESS, "nonsense\r\n\r\n", SILENCE);
    assert_int_equal(outcome_of(.reply_limit = 2), HTTP_ANSWERED);
    assert_int_equal(outcome_of(.reply_limit = 10), HTTP_TOO_LARGE);
    assert_int_equal(outcome_of(0), HTTP_BROKEN);
    assert_int_equal(outcome_of(.timeout = 100), HTTP_TIMED_OUT);
}

static void nothing_is_sent_after_the_deadline(void **state)
{
    play(OK, OK, OK);
    assert_int_equal(outcome_of(0), HTTP_ANSWERED);
    struct result late = { 0 };
    http_send(client, &(struct http_request){ "POST", server.url, .timeout = 10 }, keep_reply,
              &late);
    usleep(20000);
    loop_run();
    assert_true(late.reply.outcome == HTTP_TIMED_OUT && !late.reply.sent);
    assert_int_equal(outcome_of(.timeout = MINUTES, .deadline = clock_now()), HTTP_TIMED_OUT);
    assert_int_equal(outcome_of(0), HTTP_ANSWERED);
    assert_int_equal(server.requests, 2);
}

static void cancel_at_first_byte(void *data, struct span piece)
{
    if (piece.length)
        http_cancel(((struct result *)data)->call);
    assert_true(!piece.length || *piece.data == 's');
}

static void reset_client(void *data, struct span piece)
{
    http_client_reset(client, "test");
}

static void free_client(void *data, struct span piece)
{
    http_client_free(TAKE(client));
}

static void a_stream_can_be_ended_from_its_callback(void **state)
{
    play(ENDLESS, ENDLESS, OK);
    assert_int_equal(fetch((struct http_request){ .on_data = cancel_at_first_byte }).calls, 0);
    assert_int_equal(outcome_of(.on_data = reset_client), HTTP_BROKEN);
    assert_int_equal(fetch((struct http_request){ .on_data = free_client }).calls, 0);
    assert_int_equal(server.requests, 3);
}

static X509 *read_certificate(const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
    BIO_free(text);
    return certificate;
}

static void demand_mutual_tls(const struct key_pair *own, const char *authority)
{
    X509 *certificate = read_certificate(own->certificate), *root = read_certificate(authority);
    BIO *text = BIO_new_mem_buf(own->key, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, NULL);
    server.tls = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_cert_and_key(server.tls, certificate, key, NULL, 1);
    X509_STORE_add_cert(SSL_CTX_get_cert_store(server.tls), root);
    SSL_CTX_set_verify(server.tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    EVP_PKEY_free(key);
    BIO_free(text);
    X509_free(root);
    X509_free(certificate);
}

static void tls_checks_the_name_and_not_the_address(void **state)
{
    struct certificate_request wanted = { "test", NULL, (const char *[]){ "db.test", NULL },
                                          true,   true, clock_unix(),
                                          DAYS };
    struct certificate_request root = { "root", .now_unix = clock_unix(), .lifetime = DAYS };
    auto_key_pair authority = pki_new_authority(&root);
    auto_key_pair stranger = pki_new_authority(&root);
    auto_key_pair pair = { 0 };
    struct error error;
    assert_true(pki_issue(&authority, &wanted, &pair, &error));
    demand_mutual_tls(&pair, authority.certificate);
    play(OK, OK);

    struct http_tls good = { authority.certificate, pair.certificate, pair.key };
    struct http_tls distrustful = { stranger.certificate, pair.certificate, pair.key };
    struct http_tls anonymous = { authority.certificate };
    auto_free char *db = format("https://db.test:%d/", server.port);
    auto_free char *other = format("https://other.test:%d/", server.port);
#define DIAL .connect_to = "127.0.0.1"
#define OWN .connection = CONNECTION_OWN
    /* These take parsed certificates: the roots of one call must not serve the next. */
    assert_int_equal(outcome_of(.url = db, DIAL, OWN, .tls = good), HTTP_ANSWERED);
    assert_int_equal(outcome_of(.url = db, DIAL, OWN, .tls = distrustful), HTTP_TLS_FAILED);
    assert_int_equal(outcome_of(.url = other, DIAL, OWN, .tls = good), HTTP_TLS_FAILED);

    assert_int_equal(outcome_of(.url = other, DIAL, .tls = good), HTTP_TLS_FAILED);
    assert_int_equal(outcome_of(.url = db, DIAL, .tls = distrustful), HTTP_TLS_FAILED);
    assert_int_not_equal(outcome_of(.url = db, DIAL, .tls = anonymous), HTTP_ANSWERED);
    assert_int_equal(outcome_of(.url = db, DIAL, .tls = good), HTTP_ANSWERED);
    assert_contains(server.request, "Host: db.test:");
}

#define with_server(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_server(a_request_arrives_whole_and_ignores_proxy_variables),
        with_server(a_redirect_is_only_a_reply),
        with_server(connections_are_reused_unless_fresh),
        with_server(only_a_get_is_repeated),
        with_server(failures_are_told_apart),
        with_server(nothing_is_sent_after_the_deadline),
        with_server(a_stream_can_be_ended_from_its_callback),
        with_server(tls_checks_the_name_and_not_the_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
