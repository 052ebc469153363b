#include "cli/import/conversion.h"
#include "cli/manifest.h"
#include "cli/output.h"
#include "drover/pipeline.h"
#include "drover/schema.h"
#include "worker/model/mistakes.h"

struct import {
    const char *version, *name, *namespace;
    json_t *schema, *resources;
    size_t sources, left, refused;
};

/* The same checks as `drover render`. */
static bool check_result(const struct import *import, const json_t *result, struct error *error)
{
    if (!json_at(result, "spec", "version"))
        return error_set(error,
                         "it names no version of %s; give the one that it runs with --version",
                         string_at(result, "spec", "engine"));
    json_auto_t *resource = json_deep_copy(result);
    if (!json_at(resource, "metadata", "namespace"))
        json_put(resource, json_string("default"), "metadata", "namespace");
    json_auto_t *faults = schema_check_resource(import->schema, resource);
    const json_t *first = json_array_get(faults, 0);
    if (first)
        error_set(error, "%s: %s", string_at(first, "path"), string_at(first, "cause"));
    json_auto_t *children = first ? NULL : pipeline_preview(resource, &default_environment, error);
    return children || error_wrap(error, "Drover would refuse the result");
}

static void import_object(struct import *import, const struct manifest *manifest)
{
    const struct source *source = source_of(manifest->written);
    if (!source) {
        manifest_tell(manifest, "kind", "skipped", string_at(manifest->written, "kind"));
        return;
    }
    import->sources++;
    json_auto_t *outcome = convert(source, manifest->written, import->version);
    json_t *resource = json_at(outcome, "resource");
    if (import->name)
        json_put(resource, json_make("%s", import->name), "metadata", "name");
    if (!is_empty(import->namespace))
        json_put(resource, json_make("%s", import->namespace), "metadata", "namespace");
    struct error error;
    if (!check_result(import, resource, &error)) {
        manifest_tell(manifest, "kind", source->kind, error.text);
        import->refused++;
        return;
    }
    each_element(field, json_at(outcome, "left")) {
        manifest_tell(manifest, json_string_value(field), "not carried over",
                      json_string_value(field));
        import->left++;
    }
    each_element(text, json_at(outcome, "notes"))
        manifest_tell(manifest, "kind", "note", json_string_value(text));
    json_auto_t *found = spec_mistakes(json_at(resource, "spec"));
    each_element(text, json_at(found, "warnings"))
        manifest_tell(manifest, "kind", "note", json_string_value(text));
    json_array_append(import->resources, resource);
}

static int run(struct invocation *call)
{
    CLEANUP(manifests_free) struct manifests manifests = { .takes_any = true };
    struct import import = { 0 };
    const char *style = "yaml";
    bool strict = false;
    const struct flag flags[] = {
        MANIFEST_FLAGS(manifests),
        { "version", 0, "VERSION", "the engine's version, where the source names none",
          .string = &import.version },
        { "name", 0, "NAME", "another name, to run beside the old cluster",
          .string = &import.name },
        { "strict", 0, NULL, "fail if a field cannot be carried over", .boolean = &strict },
        OUTPUT_FLAG(style, "what to print"),
        { 0 },
    };
    if (!command_parse(call, flags, 0, NULL))
        return call->exit_code;
    manifests_read(&manifests, call);
    json_auto_t *resources = json_array();
    import.schema = json_at(manifests.kinds, "DroverCluster", "schema");
    import.resources = resources;
    import.namespace = call->namespace;
    for (size_t i = 0; i < manifests.count; i++)
        import_object(&import, &manifests.items[i]);

    if (manifests.faults || import.refused)
        return EXIT_FAILURE;
    if (!import.sources)
        return command_fail(
            "the input holds no ControlPlane, Etcd, Seaweed, CrdbCluster, FoundationDBCluster or Ytsaurus");
    if (import.name && import.sources > 1)
        return command_fail("--name needs an input with one cluster; this has %zu", import.sources);
    if (strict && import.left)
        return command_fail("--strict: %zu of the fields cannot be carried over", import.left);
    print_objects(resources, style);
    return EXIT_SUCCESS;
}

const struct command import_command = {
    .name = "import",
    .summary = "Turn another operator's resource into a DroverCluster, offline.",
    .usage = "-f FILE [flags]",
    .examples = "  drover import -f crdb.yaml --name orders-new > orders.yaml\n"
                "  kubectl get etcd main -o yaml | drover import -f - --version 3.5.32\n",
    .run = run,
};
