/* The CEL rules that follow from the role tables. cluster_parse makes the same checks in C. */
#include "worker/schema/internal.h"

#include "worker/schema/tables.h"

/* A StatefulSet's revision label is its name and 11 characters more, within 63. */
#define LONGEST_WORKLOAD_NAME 52

#define PROVIDED "(has(self.tls) && has(self.tls.mode) && self.tls.mode == 'Provided')"

/* Adds a rule to spec that holds for one engine. Frees `test` and `message`. */
static void require(json_t *spec, const struct engine *engine, const char *field, char *test,
                    char *message)
{
    auto_free char *rule = format("self.engine != '%s' || %s", engine->name, test);
    schema_add_rule(spec,
                    json_make("{rule: %s, fieldPath: .%s, message: %s}", rule, field, message));
    free(test);
    free(message);
}

/* The same for `test` of each component's name c. The message starts with the first that fails. */
static void require_of_components(json_t *spec, const struct engine *engine, char *test,
                                  char *message)
{
    auto_free char *named =
        format("'%%s: %s'.format([self.components.filter(c, !(%s))[0]])", message, test);
    require(spec, engine, "components",
            format("!has(self.components) || self.components.all(c, %s)", test), message);
    json_t *rules = json_at(spec, VALIDATIONS);
    json_put(json_array_get(rules, json_array_size(rules) - 1), json_string(named),
             "messageExpression");
    free(test);
}

static void add_role_rules(json_t *spec, const struct engine *engine)
{
    json_auto_t *all = json_array();
    json_auto_t *single = json_array();
    for (const struct role *const *role = engine->roles; *role; role++) {
        json_array_append_new(all, json_string((*role)->name));
        if ((*role)->one_pool)
            json_array_append_new(single, json_string((*role)->name));
    }
    auto_free char *roles = json_text(all);
    auto_free char *role_words = schema_list_words(all, "or");
    require_of_components(
        spec, engine,
        format("(has(self.components[c].role) ? self.components[c].role : c) in %s", roles),
        format("needs a role of %s as its name or its role: %s", engine->name, role_words));
    require_of_components(
        spec, engine,
        format("!(c in %s) || !has(self.components[c].role) || self.components[c].role == c",
               roles),
        xstrdup("a component that is named after a role cannot have another role"));
    if (!json_array_size(single))
        return;
    auto_free char *singles = json_text(single);
    auto_free char *single_words = schema_list_words(single, "or");
    require_of_components(
        spec, engine,
        format("c in %s || !has(self.components[c].role) || !(self.components[c].role in %s)",
               roles, singles),
        format("there can be no further pool of the role %s", single_words));
}

static void note_provided(json_t *fields, const struct certificate *certificate)
{
    if (certificate && certificate->provided && !json_has_string(fields, certificate->provided))
        json_array_append_new(fields, json_string(certificate->provided));
}

static void add_tls_rules(json_t *spec, const struct engine *engine)
{
    json_auto_t *fields = json_array();
    for (const struct certificate *const *each = engine->certificates; each && *each; each++)
        note_provided(fields, *each);
    note_provided(fields, engine->client_certificate);
    each_element(field, fields) {
        const char *name = json_string_value(field);
        auto_free char *path = format("tls.%s", name);
        require(spec, engine, path, format("!" PROVIDED " || has(self.tls.%s)", name),
                format("is required with mode Provided for %s", engine->name));
    }
}

static void add_name_rule(json_t *root, const struct engine *engine)
{
    const char *longest = "";
    for (const struct role *const *role = engine->roles; *role; role++)
        if (strlen((*role)->name) > strlen(longest))
            longest = (*role)->name;
    size_t limit = LONGEST_WORKLOAD_NAME - 1 - strlen(longest);
    auto_free char *rule =
        format("self.spec.engine != '%s' || size(self.metadata.name) <= %zu", engine->name, limit);
    schema_add_rule(root,
                    json_make("{rule: %s, fieldPath: .metadata.name, message: 'is too long for %s:"
                              " at most %zu characters leave room for the names of its pods'}",
                              rule, engine->name, limit));
}

static void add_pool_name_rule(json_t *root)
{
    auto_free char *rule = format("!has(self.spec.components) || self.spec.components.all(c, "
                                  "size(self.metadata.name) + 1 + size(c) <= %d)",
                                  LONGEST_WORKLOAD_NAME);
    schema_add_rule(
        root, json_make("{rule: %s, fieldPath: .spec.components, message: 'a name is too long:"
                        " <cluster>-<component> can have at most %d characters'}",
                        rule, LONGEST_WORKLOAD_NAME));
}

void schema_add_engine_rules(json_t *schema)
{
    json_t *spec = json_at(schema, "properties", "spec"), *names = json_array();
    for (const struct engine *const *each = engines; *each; each++) {
        const char *name = (*each)->name;
        json_array_append_new(names, json_string(name));
        auto_free char *own_block = format("self.engine == '%s' || !has(self.%s)", name, name);
        schema_add_rule(spec,
                        json_make("{rule: %s, fieldPath: .%s, message: is only for engine %s}",
                                  own_block, name, name));
        add_role_rules(spec, *each);
        add_tls_rules(spec, *each);
        add_name_rule(schema, *each);
    }
    add_pool_name_rule(schema);
    json_put(spec, names, "properties", "engine", "enum");
}
