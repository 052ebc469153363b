#include "cli/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <utlist.h>

#include "cli/command.h"
#include "drover/budget.h"
#include "drover/schema.h"

#define MOST_FAULTS_SHOWN 50

struct manifest_source {
    struct manifest_source *next;
    char *path;
    struct yaml_file *file;
};

struct reading {
    struct manifests *manifests;
    const char *namespace;
    json_t *kinds; /* NULL: any object will do, as it is written */
    json_t *seen;  /* "kind/namespace/name": its index among the manifests */
};

/* Counts a fault, and says whether it is still worth printing. */
static bool count_fault(struct manifests *manifests)
{
    if (++manifests->faults == MOST_FAULTS_SHOWN + 1)
        fprintf(stderr, "only the first %d faults are shown\n", MOST_FAULTS_SHOWN);
    return manifests->faults <= MOST_FAULTS_SHOWN;
}

static void report_error(struct manifests *manifests, const struct error *error)
{
    if (count_fault(manifests))
        fprintf(stderr, "%s\n", error->text);
}

static void print_at(const struct manifest *about, const char *kind, const char *fault)
{
    int line = yaml_locate(about->file, about->written, fault).line;
    auto_free char *text = format("%s:%d: %s%s", about->path, line, kind, fault);
    make_printable(text);
    fprintf(stderr, "%s\n", text);
}

void manifest_warn(const struct manifest *about, const char *text)
{
    print_at(about, "warning: ", text);
}

void manifests_report(struct manifests *manifests, const struct manifest *about,
                      const char *pattern, ...)
{
    if (!count_fault(manifests))
        return;
    auto_free char *fault = format_arguments(pattern);
    print_at(about, "", fault);
}

static bool check_schema(struct reading *reading, const struct manifest *manifest,
                         const json_t *kind)
{
    json_auto_t *faults = schema_check_resource(json_at(kind, "schema"), manifest->resource);
    each_element(fault, faults) {
        const char *path = string_at(fault, "path"), *cause = string_at(fault, "cause");
        bool shown = reading->manifests->faults < MOST_FAULTS_SHOWN;
        const char *unquoted = shown && true_at(fault, "needsText")
                                   ? yaml_locate(manifest->file, manifest->written, path).source
                                   : NULL;
        if (unquoted)
            manifests_report(reading->manifests, manifest, "%s: %s; put it in quotes: \"%s\"", path,
                             cause, unquoted);
        else
            manifests_report(reading->manifests, manifest, "%s: %s", path, cause);
    }
    return json_array_size(faults) == 0;
}

static bool check_budget(struct reading *reading, const struct manifest *manifest)
{
    struct error error;
    if (!equal(string_at(manifest->resource, "kind"), "DroverRollout") ||
        budget_check(json_at(manifest->resource, "spec"), &error))
        return true;
    manifests_report(reading->manifests, manifest, "%s", error.text);
    return false;
}

static bool check_unique(struct reading *reading, const struct manifest *manifest)
{
    const json_t *metadata = json_at(manifest->resource, "metadata");
    const char *namespace = string_at(metadata, "namespace");
    auto_free char *key = format("%s/%s/%s", string_at(manifest->resource, "kind"),
                                 namespace ? namespace : "", string_at(metadata, "name"));
    struct manifests *manifests = reading->manifests;
    if (!json_at(reading->seen, key)) {
        json_put(reading->seen, json_integer((json_int_t)manifests->count), key);
        return true;
    }
    const struct manifest *first = &manifests->items[integer_at(reading->seen, key)];
    bool shown = manifests->faults < MOST_FAULTS_SHOWN;
    manifests_report(manifests, manifest, "metadata.name: is already defined at %s:%d", first->path,
                     shown ? yaml_locate(first->file, first->written, "metadata.name").line : 0);
    return false;
}

static bool settle_namespace(struct reading *reading, const struct manifest *manifest)
{
    json_t *resource = manifest->resource;
    const json_t *metadata = json_at(resource, "metadata"), *own = json_at(metadata, "namespace");
    const char *wanted = reading->namespace, *name = json_string_value(own);
    if (wanted && !is_empty(name) && !equal(name, wanted)) {
        manifests_report(reading->manifests, manifest, "metadata.namespace: is %s, but -n says %s",
                         name, wanted);
        return false;
    }
    wanted = wanted ? wanted : reading->manifests->default_namespace;
    if (json_is_object(metadata) && (!own || json_is_null(own) || equal(name, "")))
        json_put(resource, json_make("%s", wanted ? wanted : "default"), "metadata", "namespace");
    return true;
}

static void append(struct manifests *manifests, struct manifest manifest)
{
    manifests->items = xrealloc(manifests->items, (manifests->count + 1) * sizeof(manifest));
    manifests->items[manifests->count++] = manifest;
}

static void admit(struct reading *reading, struct manifest manifest, const json_t *kind)
{
    manifest.resource = json_deep_copy(manifest.written);
    bool namespaced = equal(string_at(kind, "scope"), "Namespaced");
    if ((namespaced && !settle_namespace(reading, &manifest)) ||
        !check_schema(reading, &manifest, kind) || !check_budget(reading, &manifest) ||
        !check_unique(reading, &manifest)) {
        json_decref(manifest.resource);
        return;
    }
    append(reading->manifests, manifest);
}

static void refuse_kind(struct reading *reading, const struct manifest *manifest, const char *kind)
{
    json_auto_t *names = json_array();
    each_field(name, known, reading->kinds)
        json_array_append_new(names, json_string(name));
    auto_free char *hint = schema_suggest(kind, names);
    manifests_report(reading->manifests, manifest, "kind: " API_GROUP " has no kind %s; %s", kind,
                     hint);
}

static void read_object(struct reading *reading, struct manifest at)
{
    const char *kind = string_at(at.written, "kind"),
               *version = string_at(at.written, "apiVersion");
    const json_t *known = kind ? json_at(reading->kinds, kind) : NULL;
    if (!json_is_object(at.written)) {
        manifests_report(reading->manifests, &at,
                         "not a Kubernetes object: expected a map with apiVersion and kind");
    } else if (!kind) {
        manifests_report(reading->manifests, &at, "kind: is required");
    } else if (ends_with(kind, "List") && json_at(at.written, "items")) {
        each_element(item, json_at(at.written, "items"))
            read_object(reading, (struct manifest){ NULL, at.path, at.file, item });
    } else if (!reading->kinds) {
        append(reading->manifests, at);
    } else if (known && !equal(version, API_VERSION)) {
        manifests_report(reading->manifests, &at, "apiVersion: must be " API_VERSION);
    } else if (known) {
        admit(reading, at, known);
    } else if (starts_with(version, API_GROUP "/")) {
        refuse_kind(reading, &at, kind);
    }
}

static void read_manifest_file(struct reading *reading, const char *path)
{
    const char *name = equal(path, "-") ? "<stdin>" : path;
    auto_buffer text = { 0 };
    struct error error;
    struct yaml_file *file = read_file(path, YAML_MAX_BYTES, &text, &error)
                                 ? yaml_file_parse(buffer_span(&text), name, &error)
                                 : NULL;
    if (!file) {
        report_error(reading->manifests, &error);
        return;
    }
    struct manifest_source *source = xmalloc(sizeof(*source));
    *source = (struct manifest_source){ .path = xstrdup(name), .file = file };
    LL_PREPEND(reading->manifests->sources, source);
    each_element(document, yaml_documents(file))
        read_object(reading, (struct manifest){ NULL, source->path, file, document });
}

/* Hidden files are editors' locks and macOS's resource forks. */
static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

static bool is_manifest(const char *name)
{
    return ends_with(name, ".yaml") || ends_with(name, ".yml") || ends_with(name, ".json");
}

static void read_directory(struct reading *reading, const char *directory)
{
    auto_free struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_visible, alphasort);
    if (count < 0) {
        struct error error;
        error_set(&error, "%s: %s", directory, strerror(errno));
        report_error(reading->manifests, &error);
    }
    for (int i = 0; i < count; i++) {
        auto_free char *path =
            format("%s%s%s", directory, ends_with(directory, "/") ? "" : "/", entries[i]->d_name);
        struct stat status;
        bool is_directory = lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
        if (is_directory && reading->manifests->recursive)
            read_directory(reading, path);
        else if (is_directory)
            command_fail("skipped the directory %s; -R reads it too", path);
        else if (is_manifest(path))
            read_manifest_file(reading, path);
        free(entries[i]);
    }
}

static void read_paths(struct reading *reading, const char *const *paths)
{
    for (; *paths; paths++) {
        struct stat status;
        if (!equal(*paths, "-") && stat(*paths, &status) == 0 && S_ISDIR(status.st_mode))
            read_directory(reading, *paths);
        else
            read_manifest_file(reading, *paths);
    }
}

void manifests_read(struct manifests *manifests, const char *const *paths, const char *namespace)
{
    json_auto_t *kinds = schema_kinds();
    json_auto_t *seen = json_object();
    struct reading reading = { manifests, is_empty(namespace) ? NULL : namespace, kinds, seen };
    read_paths(&reading, paths);
}

void manifests_read_any(struct manifests *manifests, const char *const *paths)
{
    read_paths(&(struct reading){ manifests }, paths);
}

void manifests_free(struct manifests *manifests)
{
    for (size_t i = 0; i < manifests->count; i++)
        json_decref(manifests->items[i].resource);
    free(manifests->items);
    struct manifest_source *source, *next;
    LL_FOREACH_SAFE(manifests->sources, source, next) {
        yaml_file_free(source->file);
        free(source->path);
        free(source);
    }
    *manifests = (struct manifests){ 0 };
}
