/* A component's `flags`, merged by name into its command line. */
#include "worker/model/cluster.h"

#include <ctype.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* Programs differ on dashes and underscores, so neither may slip a flag past the check. */
static char *canonical_name(const char *flag)
{
    flag += strspn(flag, "-");
    char *name = xstrndup(flag, strcspn(flag, "="));
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    return name;
}

static bool same_flag(const char *a, const char *b)
{
    auto_free char *first = canonical_name(a), *second = canonical_name(b);
    return equal(first, second);
}

bool flags_check(const struct component *c, struct error *error)
{
    json_auto_t *seen = json_object();
    each_field(key, value, c->spec->flags) {
        auto_free char *name = canonical_name(key);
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
        if (same_flag(key, name))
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

void flags_merge(const struct component *c, json_t *args)
{
    const json_t *flags = c->spec->flags;
    const char **keys = keep_zeroed(json_object_size(flags), sizeof(char *));
    size_t count = 0;
    each_field(key, value, flags)
        keys[count++] = key;
    qsort(keys, count, sizeof(char *), by_name);
    size_t own = json_array_size(args); /* the user's are distinct, so only these can be replaced */
    for (size_t i = 0; i < count; i++) {
        const char *value = string_at(flags, keys[i]);

        json_t *flag =
            json_make("%s%s%s%s", c->cluster->engine->flag_prefix, keys[i] + strspn(keys[i], "-"),
                      *value ? "=" : "", escape_variables(value));
        size_t at = 0;
        for (; at < own; at++) {
            const char *arg = json_string_value(json_array_get(args, at));
            if (starts_with(arg, "-") && same_flag(arg, keys[i]))
                break;
        }
        if (at < own)
            json_array_set_new(args, at, flag);
        else
            json_array_append_new(args, flag);
    }
}
