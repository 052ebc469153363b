/* The engine's table of steps, marked by where the cluster's status says that the pass stops. */
#include "cli/status/views.h"
#include "worker/schema/tables.h"

#define LABEL_WIDTH 18

enum mark { DONE, HERE, LATER };

struct position {
    const struct step *step; /* NULL: not in the table */
    const char *component;
    enum mark otherwise; /* of every step, if not in the table */
};

static const char *role_of(const json_t *cluster, const char *component)
{
    return text_or(string_at(cluster, "spec", "components", component, "role"), component);
}

/* A step is "name" or "component/name". */
static struct position locate(const struct engine *engine, const json_t *cluster, char *name)
{
    static const char *const before_table[] = { "finalizer", "spec",           "observe",
                                                "identity",  "network-policy", NULL };
    if (!string_at(cluster, "status", "phase") || is_listed(before_table, name))
        return (struct position){ .otherwise = LATER };
    const char *component = contains(name, "/") ? strsep(&name, "/") : NULL;
    const char *role = component ? role_of(cluster, component) : NULL;
    for (const struct step *step = engine->steps; step->name; step++)
        if (equal(step->name, name) && equal(step->role ? step->role->name : NULL, role))
            return (struct position){ step, component };
    return (struct position){ .otherwise = DONE };
}

static enum mark mark_of(struct position at, const struct step *step, const char *component)
{
    if (!at.step)
        return at.otherwise;
    if (step == at.step)
        return equal(component, at.component) ? HERE : LATER;
    return step < at.step ? DONE : LATER;
}

static void draw_row(struct screen *screen, struct position at, const struct step *first,
                     const struct step *end, const char *component)
{
    static const struct {
        const char *ascii, *unicode;
        enum tone tone;
    } marks[] = {
        [DONE] = { "+", "✓", GOOD }, [HERE] = { ">", "▶", BUSY }, [LATER] = { ".", "·", FAINT }
    };

    say(screen, PLAIN, "  %-*s", LABEL_WIDTH - 2, component ? component : "");
    int column = LABEL_WIDTH;
    for (const struct step *step = first; step < end; step++) {
        int width = (int)strlen(step->name) + 4;
        if (screen->width && step > first && column + width > screen->width) {
            end_line(screen);
            say(screen, PLAIN, "%*s", column = LABEL_WIDTH, "");
        }
        enum mark mark = mark_of(at, step, component);
        say(screen, marks[mark].tone, "  %s",
            screen->unicode ? marks[mark].unicode : marks[mark].ascii);
        say(screen, mark == HERE ? BOLD : mark == LATER ? FAINT : PLAIN, " %s", step->name);
        column += width;
    }
    end_line(screen);
}

void draw_steps(struct screen *screen, const json_t *cluster)
{
    const struct engine *engine = engine_named(string_at(cluster, "spec", "engine"));
    const json_t *components = json_at(cluster, "status", "components");
    if (!engine || !components)
        return;
    auto_free char *name = xstrdup(string_at(cluster, "status", "step"));
    struct position at = locate(engine, cluster, name);
    end_line(screen);
    say_line(screen, BOLD, "Steps");
    for (const struct step *first = engine->steps, *end = first; first->name; first = end) {
        while (end->name && end->role == first->role)
            end++;
        if (!first->role)
            draw_row(screen, at, first, end, NULL);
        each_field(component, counts, components)
            if (first->role && equal(role_of(cluster, component), first->role->name))
                draw_row(screen, at, first, end, component);
    }
}
