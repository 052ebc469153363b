#include "bench/members.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

#include "bench/answers.h"
#include "drover/encoding.h"
#include "drover/pipeline.h"
#include "drover/scan.h"

#define BIND_TRIES 8

/* A listening socket, or a connection that one has accepted. */
struct endpoint {
    struct endpoint *prev, *next;
    struct members *members;
    const struct subject *subject;
    int ordinal, fd;
    struct poller *poller;
    SSL *tls;
    struct buffer request;
};

struct members {
    struct bench *bench;
    struct kube_reader *secrets;
    SSL_CTX **contexts; /* by cluster */
    struct endpoint *endpoints;
    struct traffic traffic;
};

static void endpoint_free(struct endpoint *endpoint)
{
    DL_DELETE(endpoint->members->endpoints, endpoint);
    poller_free(endpoint->poller);
    SSL_free(endpoint->tls);
    close(endpoint->fd);
    buffer_free(&endpoint->request);
    free(endpoint);
}

static void endpoint_add(struct endpoint model, poller_fn *on_readable)
{
    struct endpoint *endpoint = xmalloc(sizeof *endpoint);
    *endpoint = model;
    endpoint->poller = poller_new(model.fd, POLLER_READ, on_readable, endpoint);
    DL_APPEND(model.members->endpoints, endpoint);
}

static const struct answers *answers_of(const struct members *members)
{
    return members->bench->study->answers;
}

/* Returns whether it is still open. */
static bool receive(struct endpoint *connection)
{
    char bytes[4096];
    SSL *tls = connection->tls;
    int count;
    while ((count = tls ? SSL_read(tls, bytes, sizeof bytes)
                        : (int)recv(connection->fd, bytes, sizeof bytes, 0)) > 0)
        buffer_add(&connection->request, bytes, count);
    return tls ? SSL_get_error(tls, count) == SSL_ERROR_WANT_READ : count && errno == EAGAIN;
}

/* Every request of a health check has no body, or a JSON object. */
static bool is_whole(const char *request)
{
    const char *gap = strstr(request, "\r\n\r\n");
    return gap && (starts_with(request, "GET ") || scan_value(span_of(gap + strlen("\r\n\r\n"))));
}

static void on_request(void *data, int events)
{
    struct endpoint *connection = data;
    const struct answers *answers = answers_of(connection->members);
    bool is_open = receive(connection);
    const char *request = buffer_text(&connection->request);
    if (is_open && is_whole(request)) {
        connection->members->traffic.checks += starts_with(request, answers->once_a_check);
        auto_free char *body =
            body_of(answers->to(request, connection->subject, connection->ordinal));
        auto_free char *reply =
            format("HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body);
        int length = (int)strlen(reply);
        is_open = length == (connection->tls ? SSL_write(connection->tls, reply, length)
                                             : send(connection->fd, reply, length, MSG_NOSIGNAL));
        buffer_free(&connection->request);
    }
    ERR_clear_error(); /* the queue is shared with libcurl */
    if (!is_open)
        endpoint_free(connection);
}

static SSL_CTX **context_of(const struct members *members, const struct subject *subject)
{
    return &members->contexts[subject - members->bench->tenants->subjects];
}

static void on_connection(void *data, int events)
{
    struct endpoint connection = *(struct endpoint *)data;
    connection.fd = accept4(connection.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection.fd < 0)
        return;
    SSL_CTX *context = *context_of(connection.members, connection.subject);
    if (!context) { /* the watch of Secrets lags; the worker will ask again */
        close(connection.fd);
        return;
    }
    setsockopt(connection.fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    if (answers_of(connection.members)->has_tls) {
        connection.tls = SSL_new(context);
        SSL_set_fd(connection.tls, connection.fd);
        SSL_set_accept_state(connection.tls);
    }
    connection.members->traffic.connections++;
    endpoint_add(connection, on_request);
}

static BIO *read_pem(struct span data, const char *key)
{
    auto_free char *encoded = scan_string(scan_at(data, key));
    auto_buffer pem = { 0 };
    base64_decode(span_of(encoded), &pem);
    BIO *source = BIO_new(BIO_s_mem());
    BIO_puts(source, buffer_text(&pem));
    return source;
}

static SSL_CTX *new_context(struct span data)
{
    BIO *sources[] = { read_pem(data, "ca.crt"), read_pem(data, "tls.crt"),
                       read_pem(data, "tls.key") };
    X509 *authority = PEM_read_bio_X509(sources[0], NULL, NULL, NULL);
    X509 *certificate = PEM_read_bio_X509(sources[1], NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(sources[2], NULL, NULL, NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1);
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    /* As Go's server does: its own certificate alone, and one session ticket. */
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"etcd", 4);
    X509_free(authority);
    X509_free(certificate);
    EVP_PKEY_free(key);
    for (size_t i = 0; i < ARRAY_LEN(sources); i++)
        BIO_free(sources[i]);
    return context;
}

static void on_secret(void *data, struct span secret)
{
    struct members *members = data;
    struct span metadata = scan_at(secret, "metadata");
    const struct subject *subject = tenants_find_owner(members->bench, metadata);
    auto_free char *name = scan_string(scan_at(metadata, "name"));
    if (subject && ends_with(name, "-server-tls") && !*context_of(members, subject))
        *context_of(members, subject) = new_context(scan_at(secret, "data"));
}

static void on_secret_event(void *data, const struct kube_event *event)
{
    on_secret(data, event->object);
}

char *members_start(struct bench *b, const struct subject *subject, const char *set, int ordinal)
{
    if (!b->members || !ends_with(set, b->study->answers->set))
        return NULL;
    int port = b->study->answers->port;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    for (int tries = 0; fd >= 0 && tries < BIND_TRIES; tries++) { /* another may have the address */
        unsigned char random[3];
        random_bytes(random, sizeof random);
        char *text = format("127.%d.%d.%d", 1 + random[0] % 254, random[1], 1 + random[2] % 254);
        struct sockaddr_in address = { AF_INET, htons(port), { inet_addr(text) } };
        if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 16) == 0) {
            endpoint_add((struct endpoint){ .members = b->members, subject, ordinal, fd },
                         on_connection);
            b->members->traffic.endpoints++;
            return text;
        }
        free(text);
    }
    bench_fail(b, "listen on a loopback address, port %d: %s", port, strerror(errno));
    if (fd >= 0)
        close(fd);
    return NULL;
}

struct members *members_new(struct bench *b)
{
    static const struct kube_handler handler = { .item = on_secret, .event = on_secret_event };
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

    struct members *members = xcalloc(1, sizeof *members);
    members->bench = b;
    members->contexts = xcalloc(b->options.clusters + b->options.flood, sizeof(SSL_CTX *));
    const struct kube_query query = { "/api/v1/secrets", LABEL_CLUSTER };
    members->secrets = kube_reflector_new(b->client, &query, &handler, members);
    return members;
}

void members_free(struct members *members)
{
    if (!members)
        return;
    kube_reader_free(members->secrets);
    for (struct endpoint *endpoint = members->endpoints, *next; endpoint; endpoint = next) {
        next = endpoint->next;
        endpoint_free(endpoint);
    }
    for (int i = 0; i < members->bench->options.clusters + members->bench->options.flood; i++)
        SSL_CTX_free(members->contexts[i]);
    free(members->contexts);
    free(members);
}

struct traffic members_traffic(const struct bench *b)
{
    return b->members->traffic;
}
