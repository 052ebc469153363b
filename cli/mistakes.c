#include "cli/mistakes.h"

#include "cli/api.h"

/* By field, as the API server's rules go: a step towards the cure is no new mistake. */
static bool is_known(const json_t *known, const char *text)
{
    size_t length = (size_t)(strstr(text, ": ") - text) + 1;
    each_element(old, json_at(known, "mistakes"))
        if (strncmp(json_string_value(old), text, length) == 0)
            return true;
    return false;
}

void report_mistakes(struct manifests *manifests, const struct manifest *about, const json_t *found,
                     const json_t *known)
{
    each_element(mistake, json_at(found, "mistakes")) {
        const char *text = json_string_value(mistake);
        if (is_known(known, text))
            manifest_tell(about, text, "warning", text);
        else
            manifests_report(manifests, about, "%s", text);
    }
    each_element(warning, json_at(found, "warnings"))
        manifest_tell(about, json_string_value(warning), "warning", json_string_value(warning));
}

void report_new_mistakes(struct invocation *call, struct manifests *manifests)
{
    for (size_t i = 0; i < manifests->count; i++) {
        const json_t *resource = manifests->items[i].resource;
        json_auto_t *found = spec_mistakes(json_at(resource, "spec"));
        const struct target target = { &CLUSTERS, string_at(resource, "metadata", "namespace"),
                                       string_at(resource, "metadata", "name") };
        json_auto_t *live = first_mistake(found) ? api_list(call, &target) : json_array();
        json_auto_t *known = spec_mistakes(json_at(json_array_get(live, 0), "spec"));
        report_mistakes(manifests, &manifests->items[i], found, known);
        if (!live) {
            command_give_up(call);
            return;
        }
    }
}
