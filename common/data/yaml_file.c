/* What can be asked of a file once it is read. */
#include "common/data/yaml_internal.h"

void yaml_file_free(struct yaml_file *file)
{
    if (!file)
        return;
    json_decref(file->documents);
    json_decref(file->retained);
    buffer_free(&file->marks);
    free(file);
}

const json_t *yaml_documents(const struct yaml_file *file)
{
    return file->documents;
}

/* Searches are linear, because only errors need them. */
static struct yaml_place place_of(const struct yaml_file *file, struct yaml_mark wanted,
                                  int fallback)
{
    const struct yaml_mark *same_value = NULL;
    for (size_t i = 0; i < file->marks.length / sizeof(struct yaml_mark); i++) {
        const struct yaml_mark *mark = (const struct yaml_mark *)file->marks.data + i;
        if (mark->value != wanted.value)
            continue;
        if (mark->parent == wanted.parent && equal(mark->key, wanted.key) &&
            mark->index == wanted.index)
            return mark->place;
        same_value = same_value ? same_value : mark;
    }
    /* A merged field has a mark only where it was written. Booleans and null have no identity. */
    if (same_value && !json_is_boolean(wanted.value) && !json_is_null(wanted.value))
        return same_value->place;
    return (struct yaml_place){ .line = fallback };
}

static bool ends_path(const char *rest)
{
    return !*rest || starts_with(rest, ": ");
}

/* Consumes the next part of a path. The mark's value is NULL if `parent` has no such child. */
static struct yaml_mark next_step(const json_t *parent, const char **path)
{
    struct yaml_mark step = { .parent = parent };
    if (json_is_array(parent) && **path == '[') {
        char *end;
        step.index = strtoul(*path + 1, &end, 10);
        step.value = *end == ']' ? json_array_get(parent, step.index) : NULL;
        *path = end + (*end == ']');
        return step;
    }
    const char *name = *path + (**path == '.');
    each_field(key, value, parent) {
        if (!starts_with(name, key) || (step.key && strlen(step.key) > strlen(key)))
            continue;
        const char *rest = name + strlen(key);
        if (ends_path(rest) || *rest == '.' || *rest == '[') {
            step.key = key;
            step.value = value;
            *path = rest;
        }
    }
    return step;
}

struct yaml_place yaml_locate(const struct yaml_file *file, const json_t *root, const char *path)
{
    struct yaml_place place = place_of(file, (struct yaml_mark){ .value = root }, 1);
    for (const json_t *value = root; !ends_path(path);) {
        struct yaml_mark step = next_step(value, &path);
        if (!step.value)
            return (struct yaml_place){ .line = place.line };
        place = place_of(file, step, place.line);
        value = step.value;
    }
    return place;
}

json_t *yaml_parse(struct span text, const char *name, struct error *error)
{
    struct yaml_file *file = yaml_file_parse(text, name, error);
    if (!file)
        return NULL;
    const json_t *first = json_array_get(file->documents, 0);
    const json_t *second = json_array_get(file->documents, 1);
    json_t *document = NULL;
    if (second)
        error_set(error, "%s:%d: a second document, where only one is expected", name,
                  yaml_locate(file, second, "").line);
    else
        document = first ? json_deep_copy(first) : json_null();
    yaml_file_free(file);
    return document;
}
