/*
 * Random edits and faults, for each engine. The world fails on a disk deleted undrained, a second
 * initialisation, an unguarded write or a dead end. SEED=n runs one seed; SEEDS=n runs more.
 */
#include "drover/encoding.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

#define ACTS 10

static json_t *random_object(struct world *w, int kind, const char *component)
{
    json_t *chosen = NULL;
    uint64_t seen = 0;
    each_field(name, object, w->stored[kind]) {
        const char *label = string_at(object, "metadata", "labels", LABEL_COMPONENT);
        bool fits = component ? equal(label, component)
                              : !equal(label, "job") && !ends_with(name, "-identity");
        if (fits && !world_random(w, ++seen))
            chosen = object;
    }
    return chosen;
}

static void lose(struct world *w, int kind, json_t *object)
{
    if (!object)
        return;
    world_note(w, "LOSE %s %s", kinds[kind].name, name_of(object));
    store_delete(w, kind, object);
}

static void scale(struct world *w)
{
    size_t count = 1;
    while (w->model->scalable[count].component)
        count++;
    const struct scalable *role = &w->model->scalable[world_random(w, count)];
    int replicas = role->least + (int)world_random(w, role->most - role->least + 1);
    world_edit(w, json_make("{components: {%s: {replicas: %d}}}", role->component, replicas));
}

/* Wanted from the version that runs, as a user who has read the status would. */
static void upgrade(struct world *w)
{
    const json_t *spec = json_at(stored(w, KIND_RESOURCE, "db"), "spec");
    for (const char *const *version = w->model->versions; version[1]; version++) {
        if (equal(*version, string_at(spec, "version")) &&
            equal(*version, string_at(world_status(w), "version"))) {
            world_edit(w, json_make("{version: %s}", version[1]));
            return;
        }
    }
}

static void mend(struct world *w)
{
    world_edit(w, json_make("{image: null, hibernate: false}"));
    world_settle(w);
}

static void lose_disk(struct world *w)
{
    mend(w);
    json_t *pod = random_object(w, KIND_POD, w->model->scalable->component);
    if (!w->model->can_lose_disk(w))
        return;
    lose(w, KIND_CLAIM, claim_of(w, pod));
    lose(w, KIND_POD, pod);
}

static void act(struct world *w, int number)
{
    static const int restorable[] = { KIND_SECRET, KIND_CONFIG_MAP, KIND_SERVICE,
                                      KIND_STATEFULSET };
    const char *component = w->model->scalable->component;
    int kind = restorable[world_random(w, ARRAY_LEN(restorable))];
    uint64_t choice = world_random(w, 17);
    if (choice < 4)
        scale(w);
    else if (choice < 7)
        lose(w, KIND_POD, random_object(w, KIND_POD, NULL));
    else if (choice == 7)
        lose(w, kind, random_object(w, kind, NULL));
    else if (choice == 8)
        world_edit(w, json_make("{podAnnotations: {edit: '%d'}}", number));
    else if (choice == 9)
        world_edit(
            w, json_make("{image: %p}", world_random(w, 2) ? json_string("missing") : json_null()));
    else if (choice == 10)
        world_edit(w,
                   json_make("{components: {%s: {storage: {size: %dTi}}}}", component, number + 1));
    else if (choice == 11)
        world_edit(w, json_make("{hibernate: %p}", json_boolean(world_random(w, 2))));
    else if (choice == 12)
        upgrade(w);
    else if (choice == 13)
        world_request(w, "ReplaceMember", name_of(random_object(w, KIND_POD, component)));
    else if (choice == 14)
        world_request(w, world_random(w, 3) ? "Restart" : "RotateCA", NULL);
    else if (choice == 15)
        lose_disk(w);
    else
        world_recreate_resource(w);
}

static void assert_spec_in_effect(struct world *w)
{
    const json_t *spec = json_at(stored(w, KIND_RESOURCE, "db"), "spec");
    for (const struct scalable *role = w->model->scalable; role->component; role++) {
        const json_t *wanted = json_at(spec, "components", role->component, "replicas");
        int pods = 0;
        each_field(name, pod, w->stored[KIND_POD])
            pods += equal(string_at(pod, "metadata", "labels", LABEL_COMPONENT), role->component);
        if (wanted && pods != json_integer_value(wanted))
            world_fail(w, "%s has %d pods", role->component, pods);
    }
    each_field(name, pod, w->stored[KIND_POD])
        if (!contains(string_at(main_container(pod), "image"), string_at(spec, "version")) ||
            !equal(string_at(pod, "metadata", "annotations", "edit"),
                   string_at(spec, "podAnnotations", "edit")))
            world_fail(w, "%s is not as the spec wants it", name);
}

static void run_seed(const struct model *model, uint64_t seed)
{
    struct world *w = world_new(model, seed);
    w->restarts_after_requests = seed % 2;
    w->lag_percent = seed % 3 ? 60 : 0;
    if (seed % 5)
        world_settle(w);
    for (int number = 0; number < ACTS; number++) {
        world_run(w, (millis)world_random(w, 12 * SECONDS));
        act(w, number);
    }
    mend(w);
    assert_spec_in_effect(w);
    if (model->aftermath) { /* in one leap, since simulated minutes are dear */
        w->now.boot += model->aftermath;
        w->now.unix_time += model->aftermath;
        world_run(w, 40 * SECONDS);
    }

    size_t writes = json_array_size(w->writes);
    world_restart_worker(w);
    world_run(w, 40 * SECONDS);
    if (json_array_size(w->writes) != writes)
        world_fail(w, "not quiet at rest: %s",
                   json_string_value(json_array_get(w->writes, writes)));
    world_free(w);
}

static void survives(void **state)
{
    const struct model *model = *state;
    int64_t first = 1, count = model->seeds ? model->seeds : 24;
    parse_int64(getenv("SEEDS"), &count);
    if (parse_int64(getenv("SEED"), &first))
        count = 1;
    for (int64_t seed = first; seed < first + count; seed++)
        run_seed(model, seed);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[16];
    size_t count = 0;
    for (const struct model *const *model = models; *model; model++)
        if (argc < 2 || contains((*model)->spec, argv[1]))
            tests[count++] =
                (struct CMUnitTest){ (*model)->spec, survives, .initial_state = (void *)*model };
    return _cmocka_run_group_tests("seeded", tests, count, NULL, NULL);
}
