/* The pods of backup and restore Jobs. */
#include "drover/pki.h"
#include "worker/backup/backup.h"
#include "worker/pass/record.h"
#include "worker/steps/certificates.h"
#include "worker/model/flags.h"

#define ORDER_FORMAT 1
#define KEYS_PATH "/var/run/s3"
#define CA_PATH "/var/run/s3-ca"
#define TLS_PATH "/var/run/tls"

struct errand errand_begin(struct pass *p, const json_t *s3, const char *location)
{
    json_t *pod = keep(p->cluster, json_make("{spec: {containers: [], volumes: []}}"));
    return (struct errand){ p, s3, location, pod };
}

const char *errand_id(const struct errand *errand)
{
    const char *id = strrchr(errand->location, '/') + 1;
    return textf(errand->pass->cluster, "%.*s", (int)strspn(id, "0123456789abcdefTZ-"), id);
}

void errand_mount(struct errand *errand, json_t *container, json_t *volume, const char *path)
{
    json_t *volumes = json_at(errand->pod, "spec", "volumes");
    const char *name = string_at(keep(errand->pass->cluster, volume), "name");
    if (!volume)
        return;
    if (!json_find(volumes, "name", name))
        json_array_append(volumes, volume);
    json_array_append_new(json_at(container, "volumeMounts"),
                          json_make("{name: %s, mountPath: %s}", name, path));
}

/* Returns the files as an order names them; NULL without TLS. */
json_t *errand_mount_tls(struct errand *errand, json_t *container,
                         const struct certificate *certificate)
{
    json_t *volume = certificate_volume(errand->pass->cluster, certificate);
    errand_mount(errand, container, volume, TLS_PATH);
    return volume ? json_make("{ca: " TLS_PATH "/ca.crt, certificate: " TLS_PATH "/tls.crt,"
                              " key: " TLS_PATH "/tls.key}")
                  : NULL;
}

json_t *errand_run(struct errand *errand, const char *name, json_t *container)
{
    json_object_update_new(container, json_make("{name: %s, volumeMounts: [],"
                                                " terminationMessagePolicy: FallbackToLogsOnError}",
                                                name));
    /* A tool needs far less than the member whose resources it would otherwise get. */
    json_object_update_missing_new(
        container,
        json_make("{resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 8Gi}}}"));
    json_array_append_new(json_at(errand->pod, "spec", "containers"), container);
    errand_mount(errand, container, json_make("{name: scratch, emptyDir: {}}"), SCRATCH);
    return container;
}

static json_t *secret_volume(const char *name, const char *secret, json_t *items)
{
    json_t *volume = json_make("{name: %s, secret: {secretName: %s, defaultMode: %d, items: %p}}",
                               name, secret, 0440, items);
    if (!secret)
        json_decref(TAKE(volume));
    return volume;
}

json_t *errand_move(struct errand *errand, const char *name, json_t *order)
{
    const struct cluster *cluster = errand->pass->cluster;
    const char *authority = string_at(errand->s3, "caSecretName");
    json_object_update_new(
        keep(cluster, order),
        json_make("{format: %d, location: %s, scratch: " SCRATCH ", result: /dev/termination-log,"
                  " s3: {endpoint: %s, region: %s, keys: " KEYS_PATH ", ca: %s}}",
                  ORDER_FORMAT, errand->location, string_at(errand->s3, "endpoint"),
                  string_at(errand->s3, "region"), authority ? CA_PATH "/ca.crt" : NULL));
    json_t *container = errand_run(
        errand, name,
        json_make("{image: %s, command: [drover, mover], args: [%p],"
                  " resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 256Mi}}}",
                  errand->pass->environment->job_image, json_share(order)));
    errand_mount(errand, container,
                 secret_volume("s3", string_at(errand->s3, "secretName"),
                               json_make("[{key: access-key, path: access-key},"
                                         " {key: secret-key, path: secret-key}]")),
                 KEYS_PATH);
    errand_mount(errand, container,
                 secret_volume("s3-ca", authority, json_make("[{key: ca.crt, path: ca.crt}]")),
                 CA_PATH);
    return container;
}

/* Orders stay objects until now, so that a hook may add to one what a mount has told it. */
const json_t *errand_pod(const struct errand *errand)
{
    const struct cluster *cluster = errand->pass->cluster;
    json_t *spec = json_at(errand->pod, "spec"), *all = json_at(spec, "containers");
    each_element(container, all) {
        json_t *args = json_at(container, "args");
        if (json_is_object(json_array_get(args, 0)))
            json_array_set_new(
                args, 0,
                json_string(escape_variables(
                    cluster, keep_text(cluster, json_text(json_array_get(args, 0))))));
    }
    size_t last = json_array_size(all) - 1;
    json_put(spec, json_share(all), "initContainers");
    json_put(spec, json_make("[%p]", json_share(json_array_get(all, last))), "containers");
    json_array_remove(all, last);
    return errand->pod;
}

const char *describe_lack(struct pass *p, const json_t *result)
{
    json_int_t count = integer_at(result, "unreadable", "count");
    const char *names = string_at(result, "unreadable", "first");
    if (count <= 0)
        return NULL;
    return textf(p->cluster, "lacks %lld file%s that could not be read: %s", count,
                 count == 1 ? "" : "s", names && strlen(names) < 800 ? names : "");
}

enum verdict require_means(struct pass *p, const json_t *s3, uint64_t *digest)
{
    const char *secret = string_at(s3, "secretName"), *authority = string_at(s3, "caSecretName");
    const char *access_key, *secret_key, *certificate = "";
    if (!p->environment->job_image)
        return pass_wait(p, "MissingReference",
                         "the workers have no --job-image to move data with");
    TRY(pass_secret_key(p, secret, "access-key", &access_key));
    TRY(pass_secret_key(p, secret, "secret-key", &secret_key));
    if (authority)
        TRY(pass_secret_key(p, authority, "ca.crt", &certificate));
    /* Salted, since it goes into a name. */
    const char *all = textf(p->cluster, "%s %s %s %s", string_at(p->cluster->record, "token"),
                            access_key, secret_key, certificate);
    *digest = hash_text(HASH_START, keep_text(p->cluster, pki_sha256_hex(span_of(all))));
    return STEP_DONE;
}
