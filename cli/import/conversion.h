/*
 * Another operator's resource becomes a DroverCluster. A converter takes from the source each field
 * that it carries over. Whatever is left is reported, so nothing can be dropped in silence.
 */
#pragma once

#include "cli/texts.h"
#include "worker/schema/tables.h"

struct conversion {
    json_t *from, *to; /* the two specs; `from` shrinks */
    const struct engine *engine;
    const char *name;        /* of the source */
    const char *version;     /* --version, or NULL; only for a source that names none */
    bool placement_is_taken; /* it means more to the engine than where pods go */
    json_t *reasons;         /* by the place of a field that stays behind */
    json_t *notes;           /* what was carried over, but is not the same */
};

struct source {
    const char *group, *kind, *engine;
    void (*convert)(struct conversion *);
};

extern const struct source kit_source, druid_source, seaweed_source, cockroach_source,
    foundationdb_source, ytsaurus_source;

/* NULL if the object is of no kind that can be imported. */
const struct source *source_of(const json_t *object);

/*
 * Returns {resource, left: ["path: reason"], notes: [text]}, which name fields and quote no values.
 * The resource is unchecked, and has no version if none could be found.
 */
json_t *convert(const struct source *source, const json_t *object, const char *version);

/* ---- For converters. Every function accepts NULL, and values of the wrong type. ---- */

/* Removes the value at a path of keys and keeps it; NULL if it is absent or null. */
#define take(object, ...) take_path((object), (const char *const[]){ __VA_ARGS__, NULL })
json_t *take_path(json_t *object, const char *const *keys);

/* Stores a copy at a path of keys, unless the value is NULL. */
#define give(value, target, ...)                                                                   \
    give_path((value), (target), (const char *const[]){ __VA_ARGS__, NULL })
void give_path(const json_t *value, json_t *target, const char *const *keys);

/* Takes a field that only says what Drover does anyway. `same` is stolen. */
bool take_if(json_t *object, const char *key, json_t *same);

/* Says why a field stays behind, should it be there. The reason must outlive the conversion. */
void leave(struct conversion *c, const json_t *object, const char *key, const char *reason);
void leave_item(struct conversion *c, const json_t *array, size_t index, const char *reason);
/* take_if, and else leave. */
void expect(struct conversion *c, json_t *object, const char *key, json_t *same,
            const char *reason);
void note(struct conversion *c, const char *pattern, ...) PRINTF(2, 3);

json_t *as_text(const json_t *value); /* a number becomes a string; kept */
json_t *component_in(struct conversion *c, const char *name, const char *role);

/* ---- The parts that Kubernetes gives every operator (pods.c) ---- */

/* Sets `version`, and `image` unless that is the engine's own. */
void carry_image(struct conversion *c, const json_t *image);
void carry_quantities(json_t *from, json_t *component); /* requests, limits */
void carry_claim(json_t *claim_spec, json_t *component);
/* The bytes of a component's disk, or of its role's default one. */
double disk_of(const struct conversion *c, const json_t *component, const char *role);
/* Merges a map into the one of that key in the pod template's "spec" or "metadata". */
void carry_map(json_t *from, const char *key, json_t *component, const char *part);
void carry_scheduling(struct conversion *c, json_t *pod_spec, json_t *component);
/* Scheduling, and the container of that name. */
void carry_pod(struct conversion *c, json_t *pod_spec, const char *container, json_t *component);
/* Stores a field of the main container. */
void give_container(struct conversion *c, const json_t *value, json_t *component, const char *key);
/* Takes each "--name=value" of an array that the role's `flags` can hold; without `dashes`,
 * "name=value" too. */
void carry_flags(struct conversion *c, json_t *words, bool dashes, const char *role,
                 json_t *component);
