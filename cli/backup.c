/* backup list and backup fetch, which can do without Kubernetes; and the command of Jobs. */
#include <stdio.h>

#include "cli/api.h"
#include "cli/output.h"
#include "cli/screen.h"
#include "drover/encoding.h"
#include "mover/order.h"

/* clang-format off */
#define STORE_FLAGS(s3)                                                                            \
    { "endpoint", 0, "URL", "of the S3 store", .string = &(s3).endpoint },                         \
    { "region", 0, "NAME", "of the bucket; by default us-east-1", .string = &(s3).region },        \
    { "ca-file", 0, "FILE", "the store's CA, if it is not a public one", .string = &(s3).ca_file }
/* clang-format on */

static struct bucket *open_store(struct s3_options *s3, const char *location, char **key,
                                 struct error *error)
{
    s3->access_key = getenv("AWS_ACCESS_KEY_ID");
    s3->secret_key = getenv("AWS_SECRET_ACCESS_KEY");
    if (!starts_with(s3->endpoint, "http://") && !starts_with(s3->endpoint, "https://"))
        error_set(error, "a location needs --endpoint, such as https://s3.example");
    else if (is_empty(s3->access_key) || is_empty(s3->secret_key))
        error_set(error, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    else
        return bucket_open(s3, location, key, error);
    return NULL;
}

static json_t *describe(const char *location, const json_t *facts)
{
    const json_t *lack = json_at(facts, "unreadable"); /* a manifest has more than the number */
    return json_make("{location: %s, size: %p, verified: %s, unreadable: %p}", location,
                     json_share(json_at(facts, "size")), string_at(facts, "verified"),
                     json_share(json_is_object(lack) ? json_at(lack, "count") : lack));
}

static json_t *list_in_store(struct s3_options *s3, const char *location, struct error *error)
{
    auto_free char *key = NULL;
    auto_bucket *bucket = open_store(s3, location, &key, error);
    json_auto_t *folders = bucket ? catalog_folders(bucket, key, error) : NULL;
    json_t *backups = folders ? json_array() : NULL;
    each_element(folder, folders) {
        auto_backup backup = { bucket, xstrdup(json_string_value(folder)) };
        auto_free char *place = bucket_location(bucket, backup.key);
        enum found found = backup_read_manifest(&backup, error);
        if (found == FOUND)
            json_array_append_new(backups, describe(place, backup.manifest));
        else if (found == UNKNOWN)
            command_fail("%s", error->text);
    }
    return backups;
}

static json_t *list_in_status(struct invocation *call, const char *name, struct error *error)
{
    json_auto_t *cluster =
        api_get(call, &(struct target){ &CLUSTERS, command_namespace(call), name }, error);
    const json_t *state = json_at(cluster, "status", "backup");
    json_t *backups = cluster ? json_array() : NULL;
    each_element(backup, json_at(state, "recent")) {
        json_auto_t *location =
            json_make("%s/%s", string_at(state, "location"), string_at(backup, "id"));
        json_array_append_new(backups, describe(json_string_value(location), backup));
    }
    return backups;
}

static void draw_backups(const json_t *backups)
{
    auto_screen screen = screen_for_stdout();
    bool any_lacks = false;
    each_element(backup, backups)
        any_lacks |= integer_at(backup, "unreadable") > 0;
    auto_table table = any_lacks ? table_new("LOCATION", "SIZE", "VERIFIED", "FILES MISSING")
                                 : table_new("LOCATION", "SIZE", "VERIFIED");
    each_element(backup, backups) {
        text_cell(&table, PLAIN, string_at(backup, "location"));
        cell(&table, PLAIN, "%.1f MiB", (double)integer_at(backup, "size") / (1 << 20));
        text_cell(&table, PLAIN, string_at(backup, "verified"));
        if (any_lacks)
            cell(&table, PLAIN, "%lld", integer_at(backup, "unreadable"));
    }
    if (json_array_size(backups))
        say_table(&screen, &table);
    else
        say_line(&screen, PLAIN, "There is no complete backup.");
    screen_show(&screen);
}

static int run_list(struct invocation *call)
{
    CLEANUP(flag_list_free) struct flag_list names = { 0 };
    struct s3_options s3 = { 0 };
    const char *output = NULL;
    const struct flag flags[] = {
        { "output", 'o', "FORMAT", "print data", .string = &output, .choices = OUTPUT_FORMATS },
        STORE_FLAGS(s3),
        { 0 },
    };
    if (!command_parse(call, flags, &names))
        return call->exit_code;
    if (names.count != 1)
        return command_fail(
            "backup list needs a cluster or a location (see drover backup list --help)");
    struct error error;
    json_auto_t *backups = contains(names.items[0], "/")
                               ? list_in_store(&s3, names.items[0], &error)
                               : list_in_status(call, names.items[0], &error);
    if (!backups)
        return command_fail("%s", error.text);
    if (output)
        print_value(backups, output);
    else
        draw_backups(backups);
    return EXIT_SUCCESS;
}

static int run_fetch(struct invocation *call)
{
    CLEANUP(flag_list_free) struct flag_list words = { 0 };
    struct s3_options s3 = { 0 };
    const struct flag flags[] = { STORE_FLAGS(s3), { 0 } };
    if (!command_parse(call, flags, &words))
        return call->exit_code;
    if (words.count != 2)
        return command_fail(
            "backup fetch needs a location and a folder (see drover backup fetch --help)");
    struct error error;
    auto_backup backup = { 0 };
    auto_bucket *bucket = backup.bucket = open_store(&s3, words.items[0], &backup.key, &error);
    if (!bucket || !catalog_find_latest(&backup, &error) ||
        !backup_fetch(&backup, words.items[1], &error))
        return command_fail("%s", error.text);
    auto_free char *location = bucket_location(bucket, backup.key);
    make_printable(location);
    printf("%s is in %s\n", location, words.items[1]);
    return EXIT_SUCCESS;
}

static int run_mover(struct invocation *call)
{
    CLEANUP(flag_list_free) struct flag_list words = { 0 };
    if (!command_parse(call, NULL, &words))
        return call->exit_code;
    if (words.count != 1)
        return command_fail("mover needs one order, as JSON");
    struct error error;
    json_auto_t *order = json_parse(span_of(words.items[0]), &error);
    return order && order_run(order, &error) ? EXIT_SUCCESS : command_fail("%s", error.text);
}

const struct command backup_list_command = {
    .name = "backup list",
    .summary =
        "List complete backups, the newest first: from a cluster's status, or from a bucket.",
    .usage = "NAME|LOCATION [flags]",
    .examples = "  drover backup list orders\n"
                "  AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... \\\n"
                "    drover backup list s3://backups/shop/orders --endpoint https://s3.example\n",
    .argument = &CLUSTERS,
    .run = run_list,
};

const struct command backup_fetch_command = {
    .name = "backup fetch",
    .summary = "Download a backup of etcd, FoundationDB or YTsaurus, checking its digests.",
    .usage = "LOCATION FOLDER [flags]",
    .examples =
        "  AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... \\\n"
        "    drover backup fetch s3://backups/shop/orders saved --endpoint https://s3.example\n",
    .run = run_fetch,
};

const struct command mover_command = {
    .name = "mover",
    .summary = "Move data for a backup or a restore. Workers run it in Jobs.",
    .usage = "ORDER",
    .examples = "",
    .hidden = true,
    .run = run_mover,
};
