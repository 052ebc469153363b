#include "worker/model/flags.h"

#include <ctype.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* Programs differ on dashes and underscores, so neither may slip a flag past the check. */
static const char *canonical_name(const char *flag)
{
    flag += strspn(flag, "-");
    char *name = xstrndup(flag, strcspn(flag, "="));
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    return keep_text(name);
}

bool flags_check(const struct component *c, struct error *error)
{
    json_auto_t *seen = json_object();
    each_field(key, value, c->spec->flags) {
        const char *name = canonical_name(key);
        if (!isalnum((unsigned char)*name) || key[strspn(key, NAME_CHARACTERS)])
            return error_set(error, "flags.%s: is not the name of a flag", key);
        if (!json_is_string(value))
            return error_set(error, "flags.%s: must be a string; put it in quotes", key);
        if (role_owns_flag(c->role, name))
            return error_set(error, "flags.%s: Drover sets this flag itself", key);
        if (json_object_get(seen, name))
            return error_set(error, "flags.%s: is given twice", key);
        json_object_set_new(seen, name, json_true());
    }
    return true;
}

const char *flag_value(const struct component *c, const char *name)
{
    each_field(key, value, c->spec->flags)
        if (equal(canonical_name(key), canonical_name(name)))
            return json_string_value(value);
    return NULL;
}

const char *escape_variables(const char *text)
{
    struct buffer escaped = { 0 };
    for (const char *at = text; *at; at++)
        buffer_add(&escaped, *at == '$' ? "$$" : at, *at == '$' ? 2 : 1);
    return keep_text(buffer_take(&escaped));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void merge_flag(const struct cluster *cluster, json_t *args, const char *key,
                       const char *value)
{
    json_t *flag = json_make("%s%s%s%s", cluster->engine->flag_prefix, key + strspn(key, "-"),
                             *value ? "=" : "", escape_variables(value));
    each_element(arg, args) {
        const char *text = json_string_value(arg);
        if (starts_with(text, "-") && equal(canonical_name(text), canonical_name(key))) {
            json_array_set_new(args, arg_index, flag);
            return;
        }
    }
    json_array_append_new(args, flag);
}

void flags_merge(const struct component *c, json_t *args)
{
    const json_t *flags = c->spec->flags;
    const char **keys = keep_zeroed(json_object_size(flags), sizeof(char *));
    size_t count = 0;
    each_field(key, value, flags)
        keys[count++] = key;
    qsort(keys, count, sizeof(char *), by_name);
    for (size_t i = 0; i < count; i++)
        merge_flag(c->cluster, args, keys[i], string_at(flags, keys[i]));
}
