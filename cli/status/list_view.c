/* Clusters grouped by what they wait for. Those without a cause come first, to scroll away. */
#include "cli/status/views.h"

struct listing {
    const json_t *clusters;
    struct findings *findings; /* one for each */
    size_t count;
    bool with_namespace;
    millis now_unix;
};

static void add_row(struct table *table, const struct listing *listing, size_t index,
                    const struct diagnosis *diagnosis)
{
    const json_t *cluster = json_array_get(listing->clusters, index);
    const json_t *metadata = json_at(cluster, "metadata"), *status = json_at(cluster, "status");
    if (listing->with_namespace)
        text_cell(table, PLAIN, string_at(metadata, "namespace"));
    text_cell(table, PLAIN, string_at(metadata, "name"));
    text_cell(table, PLAIN, string_at(cluster, "spec", "engine"));
    text_cell(table, PLAIN, string_at(status, "version"));
    text_cell(table, PLAIN, string_at(status, "readyPods"));
    text_cell(table, diagnosis->tone, diagnosis->phase);
    text_cell(table, PLAIN, age_at(listing->now_unix, metadata, "creationTimestamp"));
    text_cell(table, PLAIN,
              diagnosis->cause ? diagnosis->message
                               : string_at(condition_of(cluster, "Available"), "reason"));
}

static const struct diagnosis *with_cause(const struct findings *findings,
                                          const struct cause *cause)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->all[i].cause == cause)
            return &findings->all[i];
    return !cause && !findings->count ? &findings->first : NULL;
}

static void draw_group(struct screen *screen, const struct listing *listing,
                       const struct cause *cause)
{
    const char *const headings[] = { "NAMESPACE", "NAME",   "ENGINE", "VERSION",
                                     "READY",     "STATUS", "AGE",    cause ? "CAUSE" : "HEALTH",
                                     NULL };
    struct table table = table_with(headings + !listing->with_namespace);
    table.indent = 2;
    for (size_t i = 0; i < listing->count; i++) {
        const struct diagnosis *diagnosis = with_cause(&listing->findings[i], cause);
        if (diagnosis)
            add_row(&table, listing, i, diagnosis);
    }
    size_t members = table.count / table.columns - 1;
    if (!members)
        return;
    say_line(screen, BOLD, "Waiting for %s (%zu)", cause ? cause->topic : "nothing", members);
    say_table(screen, &table);
    if (cause && cause->cure) {
        say(screen, BOLD, "  Cure: ");
        say_wrapped(screen, PLAIN, "%s", cause->cure);
    }
    end_line(screen);
}

static void draw_totals(struct screen *screen, const struct listing *listing)
{
    json_auto_t *by_phase = json_object();
    size_t troubled = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const char *phase = listing->findings[i].first.phase;
        troubled += listing->findings[i].has_trouble;
        json_put(by_phase, json_integer(integer_at(by_phase, phase) + 1), phase);
    }
    say(screen, BOLD, "%zu cluster%s", listing->count, listing->count == 1 ? "" : "s");
    const char *separator = ":";
    each_field(phase, count, by_phase) {
        say(screen, PLAIN, "%s %ld %s", separator, (long)json_integer_value(count), phase);
        separator = ",";
    }
    if (troubled)
        say(screen, BUSY, "; %zu with trouble", troubled);
    end_line(screen);
}

void draw_clusters(struct screen *screen, const json_t *clusters, bool with_namespace,
                   millis now_unix)
{
    size_t count = json_array_size(clusters);
    auto_free struct findings *findings = xcalloc(count + 1, sizeof(*findings));
    for (size_t i = 0; i < count; i++)
        findings[i] = examine(json_array_get(clusters, i), now_unix);
    const struct listing listing = { clusters, findings, count, with_namespace, now_unix };

    draw_group(screen, &listing, NULL);
    json_auto_t *drawn = json_object();
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < findings[i].count; j++) {
            const struct cause *cause = findings[i].all[j].cause;
            auto_free char *key = format("%p", (const void *)cause);
            if (!json_at(drawn, key))
                draw_group(screen, &listing, cause);
            json_put(drawn, json_true(), key);
        }
    }
    draw_totals(screen, &listing);
}
