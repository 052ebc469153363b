/* One cluster in full. What needs doing comes last, where the eye rests on a terminal. */
#include "cli/status/views.h"

static enum tone tone_of(const char *word, const char *good, const char *bad, enum tone otherwise)
{
    return equal(word, good) ? GOOD : equal(word, bad) ? BAD : otherwise;
}

static void draw_heading(struct screen *screen, const json_t *cluster, struct diagnosis diagnosis,
                         millis now_unix)
{
    const json_t *metadata = json_at(cluster, "metadata"), *status = json_at(cluster, "status");
    say(screen, BOLD, "%s", text_at(metadata, "name"));
    say(screen, PLAIN, " in %s: %s %s, %s old, ", text_at(metadata, "namespace"),
        text_at(cluster, "spec", "engine"),
        text_or(string_at(status, "version"), text_at(cluster, "spec", "version")),
        age_at(now_unix, metadata, "creationTimestamp"));
    if (string_at(status, "readyPods"))
        say(screen, PLAIN, "%s pods ready, ", string_at(status, "readyPods"));
    say_line(screen, diagnosis.tone, "%s", diagnosis.phase);
    each_field(purpose, address, json_at(status, "endpoints"))
        say_line(screen, FAINT, "  %s: %s", purpose, text_or(json_string_value(address), ""));
    const json_t *backup = json_at(status, "backup", "lastSuccess");
    if (string_at(backup, "location"))
        say_line(screen, FAINT, "  backup: %s, %s old", string_at(backup, "location"),
                 age_at(now_unix, backup, "startTime"));
}

void draw_section(struct screen *screen, const struct table *table)
{
    if (table->count > table->columns) {
        end_line(screen);
        say_table(screen, table);
    }
}

static void draw_members(struct screen *screen, const json_t *members)
{
    struct table table = table_new("MEMBER", "STATE", "HEALTH", "ID");
    each_element(member, members) {
        const char *health = string_at(member, "health");
        cell(&table, PLAIN, "%s%s", text_at(member, "name"),
             true_at(member, "leader") ? " (leader)" : "");
        text_cell(&table, PLAIN, string_at(member, "state"));
        text_cell(&table, tone_of(health, "Healthy", "Unhealthy", FAINT), health);
        text_cell(&table, FAINT, string_at(member, "id"));
    }
    draw_section(screen, &table);
}

/* Ready, Reconciling and Stalled only repeat the blocker. */
static void draw_conditions(struct screen *screen, const json_t *conditions)
{
    static const char *const repeats[] = { "Ready", "Reconciling", "Stalled", NULL };
    bool is_first = true;
    each_element(condition, conditions) {
        const char *type = string_at(condition, "type"), *status = string_at(condition, "status");
        if (!type || !status || is_listed(repeats, type))
            continue;
        if (equal(type, "RestartPending") && !equal(status, "True"))
            continue;
        if (is_first)
            end_line(screen);
        is_first = false;
        bool is_good = equal(status, "True") && !equal(string_at(condition, "reason"), "Degraded");
        say(screen, PLAIN, "%-15s ", type);
        say(screen, is_good ? GOOD : BUSY, "%-8s ", status);
        say_wrapped(screen, PLAIN, "%s", text_at(condition, "message"));
    }
}

static void draw_phases(struct screen *screen, const json_t *phases, const char *current)
{
    if (!json_array_size(phases))
        return;
    say(screen, PLAIN, "  phases:");
    each_element(phase, phases) {
        const char *name = text_or(json_string_value(phase), "");
        if (equal(name, current))
            say(screen, BOLD, " [%s]", name);
        else
            say(screen, FAINT, " %s", name);
    }
    end_line(screen);
}

static void draw_journal(struct screen *screen, const json_t *status, millis now_unix)
{
    const json_t *journal = json_at(status, "operation"), *progress = json_at(status, "progress");
    if (!journal)
        return;
    end_line(screen);
    say(screen, BOLD, "%s", text_or(string_at(journal, "type"), "An operation"));
    if (string_at(journal, "from"))
        say(screen, PLAIN, " from %s", string_at(journal, "from"));
    say_line(screen, PLAIN, ", under way for %s", age_at(now_unix, journal, "startTime"));
    draw_phases(screen, json_at(progress, "phases"), string_at(journal, "phase"));
    each_element(move, json_at(journal, "moves"))
        say_line(screen, PLAIN, "  %s: %s", text_at(move, "member"), text_at(move, "state"));
    long pods = (long)integer_at(progress, "pods"), done = (long)integer_at(progress, "podsDone");
    if (pods > 0) {
        say(screen, PLAIN, "  ");
        say_progress(screen, done, pods);
        say_line(screen, PLAIN, " %ld of %ld pods are up to date", done, pods);
    }
}

/* Those that have not ended, and those that ended within the hour. */
static void draw_requests(struct screen *screen, const char *name, const json_t *operations,
                          millis now_unix)
{
    struct table table = table_new("OPERATION", "TYPE", "PHASE", "MESSAGE");
    each_element(operation, operations) {
        const json_t *status = json_at(operation, "status");
        const char *phase = text_or(string_at(status, "phase"), "Pending");
        if (!equal(string_at(operation, "spec", "cluster"), name) ||
            time_since(string_at(status, "completionTime"), now_unix) > HOURS)
            continue;
        text_cell(&table, PLAIN, string_at(operation, "metadata", "name"));
        text_cell(&table, PLAIN, string_at(operation, "spec", "type"));
        text_cell(&table, tone_of(phase, "Succeeded", "Failed", BUSY), phase);
        text_cell(&table, PLAIN, string_at(status, "message"));
    }
    draw_section(screen, &table);
}

static void draw_blocker(struct screen *screen, struct diagnosis diagnosis)
{
    end_line(screen);
    say_line(screen, diagnosis.tone, "Waiting for %s", diagnosis.cause->topic);
    say(screen, BOLD, "  Cause: ");
    say_wrapped(screen, PLAIN, "%s", diagnosis.message);
    if (diagnosis.cause->cure) {
        say(screen, BOLD, "  Cure:  ");
        say_wrapped(screen, PLAIN, "%s", diagnosis.cause->cure);
    }
}

void draw_cluster(struct screen *screen, const json_t *cluster, const json_t *operations,
                  millis now_unix)
{
    const json_t *status = json_at(cluster, "status");
    struct findings findings = examine(cluster, now_unix);
    draw_heading(screen, cluster, findings.first, now_unix);
    draw_steps(screen, cluster);
    draw_members(screen, json_at(status, "members"));
    draw_conditions(screen, json_at(status, "conditions"));
    draw_requests(screen, string_at(cluster, "metadata", "name"), operations, now_unix);
    draw_journal(screen, status, now_unix);
    for (size_t i = findings.count; i--;)
        draw_blocker(screen, findings.all[i]);
}
