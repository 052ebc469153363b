/* Results are read with OpenSSL's own decoders, which the product avoids. */
#include "tests/unit/unit.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/pki/internal.h"

#define NOW ((millis)1800000000 * SECONDS)
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static struct key_pair new_authority(void)
{
    return pki_new_authority(&(struct certificate_request){
        .common_name = "orders CA", .now_unix = NOW, .lifetime = 100 * DAYS });
}

static struct certificate_request server_request(void)
{
    static const char *const names[] = { "*.orders.shop.svc", "localhost", "10.0.0.1", "::1",
                                         NULL };
    return (struct certificate_request){
        .common_name = "orders", .names = names, .server = true, .now_unix = NOW, .lifetime = DAYS
    };
}

static struct key_pair issue(const struct key_pair *authority, struct certificate_request request)
{
    struct key_pair issued = { 0 };
    struct error error;
    if (!pki_issue(authority, &request, &issued, &error))
        fail_msg("%s", error.text);
    return issued;
}

static X509 *decode(const char *pem)
{
    scoped(BIO) in = BIO_new_mem_buf(pem, -1);
    return PEM_read_bio_X509(in, NULL, NULL, NULL);
}

static char *drain(BIO *bio)
{
    char *text;
    long length = BIO_get_mem_data(bio, &text);
    char *copy = xstrndup(text, length);
    assert_int_equal(BIO_reset(bio), 1);
    return copy;
}

static void assert_check(const struct key_pair *pair, const char *bundle,
                         struct certificate_request request, const char *verdict)
{
    struct error error = { "good" };
    assert_int_equal(pki_check(pair, bundle, &request, &error), equal(verdict, "good"));
    assert_contains(error.text, verdict);
    assert_int_equal(ERR_peek_error(), 0);
}

static void leaves_pass_strict_verification(void **state)
{
    auto_key_pair authority = new_authority();
    struct certificate_request request = server_request();
    request.common_name = NULL;
    auto_key_pair issued = issue(&authority, request);
    scoped(X509) root = decode(authority.certificate);
    scoped(X509) leaf = decode(issued.certificate);

    X509_STORE *store = X509_STORE_new();
    X509_STORE_add_cert(store, root);
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    X509_STORE_CTX_init(context, store, leaf, NULL);
    X509_STORE_CTX_set_time(context, 0, (NOW - MINUTES) / SECONDS);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_X509_STRICT | X509_V_FLAG_CHECK_SS_SIGNATURE);
    X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER);
    assert_int_equal(X509_verify_cert(context), 1);
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);

    assert_int_equal(X509_check_ca(leaf), 0);
    assert_int_equal(
        ASN1_OCTET_STRING_cmp(X509_get0_authority_key_id(leaf), X509_get0_subject_key_id(root)), 0);
    assert_int_not_equal(ASN1_INTEGER_cmp(X509_get_serialNumber(leaf), X509_get_serialNumber(root)),
                         0);
}

static void keys_are_written_as_openssl_writes_them(void **state)
{
    for (int round = 0; round < 20; round++) {
        scoped(EVP_PKEY) key = pki_key_generate();
        scoped(BIO) out = BIO_new(BIO_s_mem());
        PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
        auto_free char *wanted = drain(out);
        auto_free char *written = pki_key_write(key);
        assert_string_equal(written, wanted);
        scoped(EVP_PKEY) read = pki_key_read(written);
        assert_int_equal(EVP_PKEY_eq(read, key), 1);
    }
}

static void a_leaf_never_outlives_its_authority(void **state)
{
    auto_key_pair authority = new_authority();
    struct certificate_request request = server_request();
    auto_key_pair brief = issue(&authority, request);
    request.lifetime = 1000 * DAYS;
    auto_key_pair capped = issue(&authority, request);
    assert_int_equal(pki_validity(brief.certificate).until_unix, NOW + DAYS);
    assert_int_equal(pki_validity(capped.certificate).until_unix, NOW + 100 * DAYS);
    assert_int_equal(pki_validity(brief.key).until_unix, 0);
    assert_int_equal(pki_validity(NULL).until_unix, 0);
}

static void long_common_names_stay_apart(void **state)
{
    auto_key_pair authority = new_authority();
    char names[2][100];
    for (int i = 0; i < 2; i++) {
        auto_free char *name = format("%0200d", i);
        struct certificate_request request = server_request();
        request.common_name = name;
        auto_key_pair issued = issue(&authority, request);
        scoped(X509) leaf = decode(issued.certificate);
        assert_int_equal(
            X509_NAME_get_text_by_NID(X509_get_subject_name(leaf), NID_commonName, names[i], 100),
            64);
    }
    assert_string_not_equal(names[0], names[1]);
}

static void assert_not_issued(struct key_pair authority, struct certificate_request request,
                              const char *cause)
{
    struct key_pair issued = { 0 };
    struct error error;
    assert_false(pki_issue(&authority, &request, &issued, &error));
    assert_contains(error.text, cause);
    assert_null(issued.key);
}

static void issuing_names_what_is_wrong(void **state)
{
    auto_key_pair ca = new_authority();
    auto_key_pair other = new_authority();
    struct certificate_request request = server_request();
    assert_not_issued((struct key_pair){ NULL, ca.key }, request, "certificate is unreadable");
    assert_not_issued((struct key_pair){ ca.certificate, "x" }, request, "key is unreadable");
    assert_not_issued((struct key_pair){ ca.certificate, other.key }, request, "not the P-256 key");
    request.names = NAMES("good", "a,DNS:b");
    assert_not_issued(ca, request, "\"a,DNS:b\" is neither");
    request.now_unix += 100 * DAYS;
    assert_not_issued(ca, request, "the CA expired at 2027-04-25T08:00:00Z");
}

static void checking_names_what_is_wrong(void **state)
{
    auto_key_pair ca = new_authority();
    auto_key_pair namesake = new_authority();
    struct certificate_request request = server_request();
    auto_key_pair pair = issue(&ca, request);
    auto_free char *both = format("%s%s", namesake.certificate, ca.certificate);
    assert_check(&pair, both, request, "good");
    assert_check(&pair, namesake.certificate, request, "not trusted");
    assert_check(&pair, NULL, request, "the CA bundle holds no");
    assert_check(&(struct key_pair){ "x", pair.key }, both, request, "certificate is not readable");
    assert_check(&(struct key_pair){ pair.certificate }, both, request, "key is not readable");
    assert_check(&(struct key_pair){ pair.certificate, ca.key }, both, request, "does not match");
    request.names = NAMES("member-0.orders.shop.svc", "orders");
    assert_check(&pair, both, request, "does not cover the name orders");
    request.client = true;
    assert_check(&pair, both, request, "client auth");
    request.now_unix = NOW + DAYS;
    assert_check(&pair, both, request, "expired at");
    request.now_unix = NOW - HOURS;
    assert_check(&pair, both, request, "not valid until");
}

static void a_users_rsa_pair_is_accepted(void **state)
{
    auto_key_pair ca = new_authority();
    auto_key_pair model = issue(&ca, server_request());
    scoped(X509) leaf = decode(model.certificate);
    scoped(EVP_PKEY) ca_key = pki_key_read(ca.key);
    scoped(EVP_PKEY) key = EVP_RSA_gen(2048);
    assert_true(X509_set_pubkey(leaf, key) && X509_sign(leaf, ca_key, EVP_sha256()));

    scoped(BIO) out = BIO_new(BIO_s_mem());
    auto_key_pair pair = { 0 };
    PEM_write_bio_X509(out, leaf);
    pair.certificate = drain(out);
    PEM_write_bio_PrivateKey_traditional(out, key, NULL, NULL, 0, NULL, NULL);
    pair.key = drain(out);
    assert_check(&pair, ca.certificate, server_request(), "good");

    free(pair.key);
    PEM_write_bio_PrivateKey(out, key, EVP_aes_128_cbc(), NULL, 0, NULL, "password");
    pair.key = drain(out);
    assert_check(&pair, ca.certificate, server_request(), "unencrypted");
}

static void tokens_and_digests(void **state)
{
    auto_free char *token = pki_random_token(5000);
    assert_int_equal(
        strspn(token, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"), 5000);
    assert_true(strchr(token, 'A') && strchr(token, '9'));
    auto_free char *digest = pki_sha256_hex(span_of("abc"));
    assert_string_equal(digest, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaves_pass_strict_verification),
        cmocka_unit_test(keys_are_written_as_openssl_writes_them),
        cmocka_unit_test(a_leaf_never_outlives_its_authority),
        cmocka_unit_test(long_common_names_stay_apart),
        cmocka_unit_test(issuing_names_what_is_wrong),
        cmocka_unit_test(checking_names_what_is_wrong),
        cmocka_unit_test(a_users_rsa_pair_is_accepted),
        cmocka_unit_test(tokens_and_digests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
