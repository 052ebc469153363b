#include "drover/budget.h"
#include "drover/encoding.h"

struct budget_book budget_book_new(void)
{
    return (struct budget_book){ json_object(), json_object(), json_object() };
}

void budget_book_free(struct budget_book *book)
{
    json_decref(book->rollouts);
    json_decref(book->faults);
    json_decref(book->namespaces);
}

static bool is_duration(const json_t *value, millis least)
{
    millis duration = 0;
    return !value || (parse_duration(json_string_value(value), &duration) && duration >= least &&
                      duration <= 30 * DAYS);
}

static bool is_limit(const json_t *value)
{
    const char *text = json_string_value(value);
    char *end = NULL;
    long percent = text ? strtol(text, &end, 10) : 0;
    return !value || json_integer_value(value) > 0 ||
           (percent > 0 && percent <= 100 && equal(end, "%"));
}

bool budget_check(const json_t *spec, struct error *error)
{
    struct error cause;
    if (!selector_check(json_at(spec, "selector"), &cause))
        return error_set(error, "spec.selector.%s", cause.text);
    if (!selector_check(json_at(spec, "namespaceSelector"), &cause))
        return error_set(error, "spec.namespaceSelector.%s", cause.text);
    each_element(window, json_at(spec, "windows"))
        if (!window_check(window, &cause))
            return error_set(error, "spec.windows[%zu].%s", window_index, cause.text);
    if (!is_limit(json_at(spec, "maxConcurrent")))
        return error_set(error, "spec.maxConcurrent: must be at least 1, or from 1%% to 100%%");
    if (!is_duration(json_at(spec, "progressDeadline"), SECONDS))
        return error_set(error, "spec.progressDeadline: must be from 1s to 30d");
    if (!is_duration(json_at(spec, "canary", "soak"), 0))
        return error_set(error, "spec.canary.soak: must be at most 30d");
    return true;
}

void budget_book_put(struct budget_book *book, json_t *rollout)
{
    const char *name = string_at(rollout, "metadata", "name");
    struct error error;
    if (!name) {
        json_decref(rollout);
        return;
    }
    if (!json_equal(json_at(rollout, "spec"), json_at(book->rollouts, name, "spec")))
        json_put(book->faults,
                 budget_check(json_at(rollout, "spec"), &error) ? NULL
                                                                : json_make("%s", error.text),
                 name);
    json_put(book->rollouts, rollout, name);
}

void budget_book_remove(struct budget_book *book, const char *name)
{
    json_object_del(book->faults, name);
    json_object_del(book->rollouts, name);
}

bool budget_book_needs_namespaces(const struct budget_book *book)
{
    each_field(name, rollout, book->rollouts)
        if (json_at(rollout, "spec", "namespaceSelector"))
            return true;
    return false;
}

bool budget_selects(const struct budget_book *book, const char *rollout, const char *namespace,
                    struct span labels)
{
    const json_t *spec = json_at(book->rollouts, rollout, "spec");
    const char *of_namespace = string_at(book->namespaces, namespace);
    if (equal(rollout, BUILT_IN_ROLLOUT))
        return false;
    return selector_matches(json_at(spec, "selector"), labels) &&
           (!of_namespace ||
            selector_matches(json_at(spec, "namespaceSelector"), span_of(of_namespace)));
}

bool budget_any_selects(const struct budget_book *book, const char *namespace, struct span labels)
{
    each_field(name, rollout, book->rollouts)
        if (budget_selects(book, name, namespace, labels))
            return true;
    return false;
}
