/* BACKUP and RESTORE of the whole cluster. The nodes reach the store by themselves. */
#include "worker/backup/backup.h"
#include "worker/engines/cockroachdb/cockroachdb.h"
#include "worker/steps/certificates.h"
#include "worker/model/flags.h"

#define STATEMENTS_PATH "/var/run/statements"
#define STATEMENTS STATEMENTS_PATH "/sql"

/* $1 and $2 say how to connect. An error may quote the statement, and so the keys. */
#define SQL_FUNCTION                                                                               \
    "secure=$1 host=$2\n"                                                                          \
    "sql() {\n"                                                                                    \
    "  code=0\n"                                                                                   \
    "  output=`" COCKROACH_PROGRAM " sql \"$secure\" \"$host\" --format=csv 2>&1` || code=$?\n"    \
    "  printf '%s\\n' \"$output\" | sed -E 's/(_KEY|_KEY_ID)=[^&]*/\\1=redacted/g'\n"              \
    "  return $code\n"                                                                             \
    "}\n"

/* Every part is escaped for a URL, so none can end the SQL string. */
static const char *store_uri(const struct errand *errand)
{
    const struct cluster *cluster = errand->pass->cluster;
    const char *region = string_at(errand->s3, "region");
    /* Earlier versions address a bucket by path unasked, and may refuse the parameter. */
    bool must_ask_for_paths = version_at_least(cluster->release.version, 24, 3, 1);
    auto_free char *escaped = url_escape(errand->location + strlen("s3://"));
    auto_free char *path = replace_all(escaped, "%2F", "/");
    return textf(cluster,
                 "s3://%s/engine?AWS_ACCESS_KEY_ID=@ACCESS_KEY@&AWS_SECRET_ACCESS_KEY=@SECRET_KEY@"
                 "&AWS_ENDPOINT=%s&AWS_REGION=%s%s",
                 path, keep_text(cluster, url_escape(string_at(errand->s3, "endpoint"))),
                 keep_text(cluster, url_escape(region ? region : "us-east-1")),
                 must_ask_for_paths ? "&AWS_USE_PATH_STYLE=true" : "");
}

/* In memory, so that the keys reach no disk. */
static void mount_statements(struct errand *errand, json_t *container)
{
    errand_mount(errand, container, json_make("{name: statements, emptyDir: {medium: Memory}}"),
                 STATEMENTS_PATH);
}

static void run_sql(struct errand *errand, const char *statement, const char *script)
{
    const struct cluster *cluster = errand->pass->cluster;
    const char *trust = "SET CLUSTER SETTING cloudstorage.http.custom_ca = "
                        "convert_from(decode('@CA_IN_HEX@', 'hex'), 'UTF8');\n";
    const char *text =
        textf(cluster, "%s%s\n", json_at(errand->s3, "caSecretName") ? trust : "", statement);
    mount_statements(
        errand, errand_move(errand, "prepare",
                            json_make("{steps: [fill], template: {path: " STATEMENTS ", text: %s}}",
                                      text)));

    const char *host =
        textf(cluster, "--host=%s:%d", client_service_host(component_of(cluster, &cockroach_node)),
              COCKROACH_SQL_PORT);
    json_t *tool = errand_run(errand, "sql",
                              json_make("{command: [/bin/sh, -euc, %s, sql, %s, %s, %s]}",
                                        escape_variables(cluster, script),
                                        cockroach_security_flag(cluster), host, errand_id(errand)));
    mount_statements(errand, tool);
    if (cluster->tls != TLS_DISABLED)
        errand_mount(
            errand, tool,
            json_make("{name: certs, secret: {secretName: %s, defaultMode: %d,"
                      " items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: client.root.crt},"
                      "         {key: tls.key, path: client.root.key}]}}",
                      certificate_secret(cluster, &cockroach_root_certificate), 0440),
            COCKROACH_CERTIFICATES);
}

static void save(struct errand *errand, bool verify)
{
    run_sql(errand, textf(errand->pass->cluster, "BACKUP INTO '%s';", store_uri(errand)),
            SQL_FUNCTION "sql <" STATEMENTS "\n");
    errand_move(errand, "save", json_make("{steps: [save]}"));
}

/* The restore is the database's own job, and outlives a pod that started it. */
static void load(struct errand *errand)
{
    static const char script[] = SQL_FUNCTION
        "jobs=`echo \"SELECT status FROM [SHOW JOBS] WHERE job_type = 'RESTORE' AND description LIKE "
        "'%$3%' ORDER BY created DESC LIMIT 1;\" | sql` || { echo \"$jobs\"; exit 1; }\n"
        "case $jobs in\n"
        "*succeeded) ;;\n"
        "*running | *pending | *paused | *reverting) echo 'an earlier attempt goes on'; exit 1 ;;\n"
        "*) sql <" STATEMENTS " ;;\n"
        "esac\n";
    run_sql(errand, textf(errand->pass->cluster, "RESTORE FROM LATEST IN '%s';", store_uri(errand)),
            script);
}

const struct backup_ops cockroach_backup = {
    .content = "engine",
    .verified = "Digests",
    .save = save,
    .load = load,
};
