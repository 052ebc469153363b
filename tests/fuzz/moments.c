#define OPENSSL_SUPPRESS_DEPRECATED /* its successor takes a whole provider */
#include <ctype.h>
#include <openssl/rand.h>
#include <stdio.h>

#include "drover/engine.h"
#include "drover/yaml.h"
#include "tests/fuzz/episode.h"

#define MOST_ENGINES 16
#define MOST_MOMENTS 24
#define LONGEST_CHAPTER 90 /* seconds */

struct story {
    const struct model *source;
    struct model model; /* the source, overheard */
    json_t *shapes;
    struct moment moments[MOST_MOMENTS];
    size_t count;
    bool has_news;
};

static struct story stories[MOST_ENGINES], *telling;
static size_t story_count;

/* Keys and tokens are the same in every run, so that a seed repeats its inputs. */
static int predictable_bytes(unsigned char *bytes, int count)
{
    static uint64_t state = HASH_START;
    for (int i = 0; i < count; i++) {
        state = hash_number(state, i);
        bytes[i] = state >> 40;
    }
    return 1;
}

static uint64_t hash_letters(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        if (!isxdigit((unsigned char)*text))
            hash = hash_bytes(hash, text, 1);
    return hash;
}

uint64_t request_shape(const struct request *request)
{
    uint64_t hash = hash_letters(HASH_START, request->path);
    for (char **word = request->exec.argv; word && *word; word++)
        hash = hash_letters(hash, *word);
    return hash;
}

struct world *world_copy(const struct world *w)
{
    struct world *copy = world_new(w->model, w->seed);
    for (int kind = 0; kind < STORED_KINDS; kind++) {
        json_object_clear(copy->stored[kind]);
        json_array_clear(copy->lagging[kind]);
        json_object_update_new(copy->stored[kind], json_deep_copy(w->stored[kind]));
        copy->watched[kind] = w->version;
    }
    json_object_update_new(copy->disks, json_deep_copy(w->disks));
    json_object_update_new(copy->logs, json_deep_copy(w->logs));
    json_object_update_new(copy->database, json_deep_copy(w->database));
    copy->version = w->version;
    copy->now = w->now;
    copy->environment = w->environment;
    state_free(copy->state);
    copy->state = state_new("shop", "db");
    return copy;
}

static void keep_moment(const struct world *w)
{
    if (telling->count < MOST_MOMENTS)
        telling->moments[telling->count++] = (struct moment){ world_copy(w), json_object() };
}

static bool is_new(uint64_t shape)
{
    auto_free char *key = format("%lx", shape);
    bool known = json_at(telling->shapes, key);
    json_put(telling->shapes, json_true(), key);
    return !known;
}

static void overhear_call(struct world *w, const json_t *pod, const struct request *request,
                          struct model_reply *reply)
{
    if (telling->shapes && is_new(request_shape(request)))
        keep_moment(w);
    telling->source->call(w, pod, request, reply);
}

static bool overhear_job(struct world *w, const json_t *pod_spec, struct buffer *log)
{
    auto_free char *text = json_text(pod_spec);
    telling->has_news |= is_new(hash_letters(HASH_START, text)); /* its pod is yet to be stored */
    return telling->source->run_job && telling->source->run_job(w, pod_spec, log);
}

static bool always(struct world *w, const json_t *object)
{
    return true;
}

static bool never(struct world *w, const json_t *object)
{
    return false;
}

static void answer_nothing(struct world *w, const json_t *pod, const struct request *request,
                           struct model_reply *reply)
{
    reply->status = request->type == REQUEST_HTTP ? 200 : 0;
}

static bool log_nothing(struct world *w, const json_t *pod_spec, struct buffer *log)
{
    return true;
}

/* An engine without a model runs its example, on pods that start and say nothing. */
static const struct model *model_of(const struct engine *engine)
{
    for (const struct model *const *model = models; *model; model++) {
        json_auto_t *spec = json_parse(span_of((*model)->spec), NULL);
        if (equal(string_at(spec, "engine"), engine->name))
            return *model;
    }
    auto_free char *path = format(SOURCE_DIR "/deploy/examples/%s.yaml", engine->name);
    auto_buffer text = { 0 };
    struct error error;
    json_auto_t *example = read_file(path, YAML_MAX_BYTES, &text, &error)
                               ? yaml_parse(buffer_span(&text), path, &error)
                               : NULL;
    assert(example && "an engine needs a model or an example");
    struct model *mute = xmalloc(sizeof *mute);
    *mute = (struct model){ .spec = json_text(json_at(example, "spec")),
                            .start = always,
                            .is_ready = always,
                            .call = answer_nothing,
                            .run_job = log_nothing };
    return mute;
}

static void live_a_chapter(struct world *w)
{
    for (int second = 0, calm = 0; second < LONGEST_CHAPTER && calm < 3; second++) {
        world_run(w, 1 * SECONDS);
        if (telling->has_news)
            keep_moment(w);
        telling->has_news = false;
        bool is_ready = equal(string_at(world_condition(w, "Ready"), "status"), "True") &&
                        !json_at(world_status(w), "operation");
        calm = is_ready ? calm + 1 : 0;
    }
}

static void live_day_two(struct world *w)
{
    const struct scalable *role = w->model->scalable;
    const int counts[] = { role->most, role->least };
    const char *member = NULL;
    for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
        world_edit(w, json_make("{components: {%s: {replicas: %d}}}", role->component, counts[i]));
        live_a_chapter(w);
    }
    if (w->model->versions[1]) {
        world_edit(w, json_make("{version: %s}", w->model->versions[1]));
        live_a_chapter(w);
    }
    each_field(name, pod, w->stored[KIND_POD])
        if (equal(string_at(pod, "metadata", "labels", LABEL_COMPONENT), role->component))
            member = name;
    world_request(w, "ReplaceMember", member);
    world_run(w, 1 * SECONDS);
    keep_moment(w);
    live_a_chapter(w);
}

static void tell(const struct engine *engine)
{
    telling->source = model_of(engine);
    telling->model = *telling->source;
    telling->model.call = overhear_call;
    telling->model.run_job = overhear_job;
    telling->model.needs_disk = never; /* a database that lies may well lose one */
    telling->shapes = json_object();

    struct world *w = world_new(&telling->model, 1);
    live_a_chapter(w);
    keep_moment(w);
    if (telling->model.scalable)
        live_day_two(w);
    world_free(w);
    json_decref(TAKE(telling->shapes));

    size_t asked = 0;
    for (size_t i = 0; i < telling->count; i++) {
        episode_run((struct episode){ &telling->moments[i], RECORD });
        asked += telling->moments[i].asked;
    }
    fprintf(stderr, "%s: %zu moments, %zu replies\n", engine->name, telling->count, asked);
    assert(asked && "the engine was never brought to ask its database");
}

void moments_make(void)
{
    static const RAND_METHOD predictable = { .bytes = predictable_bytes };
    RAND_set_rand_method(&predictable);
    for (; engines[story_count]; story_count++) {
        assert(story_count < MOST_ENGINES);
        telling = &stories[story_count];
        tell(engines[story_count]);
    }
}

struct moment *moments_take(struct span *input)
{
    struct story *story = &stories[take_number(input, 1) % story_count];
    return &story->moments[take_number(input, 1) % story->count];
}
