/*
 * Between structs and JSON, by a table of fields. Decoding checks a value whole, so the code after
 * it has nothing left to check. Encoding leaves out what is zero, in the order of the table.
 * Decoded structs live until the pass ends, and borrow from the JSON.
 */
#pragma once

#include "worker/schema/tables.h"

/* A boolean whose absence means something. */
struct toggle {
    bool is_on, is_off;
};

enum field_type {
    FIELD_TEXT,
    FIELD_TEXTS,
    FIELD_FLAG,
    FIELD_TOGGLE,
    FIELD_INT,
    FIELD_INT64,
    FIELD_CHOICE, /* an enum, stored as its name */
    FIELD_JSON,   /* another program's format, such as a pod template; not looked into */
    FIELD_STRUCT,
    FIELD_POINTER, /* to a struct; NULL if it is absent */
    FIELD_LIST,    /* an array, as structs that begin with `next` */
    FIELD_MAP,     /* an object, as structs that begin with `next` and `name` */
    FIELD_ENGINES, /* points to a struct of the engine's; without a key, it has the other keys */
    FIELD_OTHERS,  /* a JSON object of the other keys, where those are names */
    FIELD_WHOLE,   /* the JSON that the struct was decoded from */
    FIELD_RETIRED, /* an earlier Drover stored it; it is dropped */
};

struct field {
    enum field_type type;
    const char *key;
    size_t offset;
    const struct codec *of;
    size_t engines_codec;       /* where struct engine has it */
    const char *const *choices; /* ends in NULL; "" stands for a value that is never stored */
    int64_t least, most;        /* of a number; by default from 0, and too small to overflow */
    bool required;              /* and so it is stored even if it is zero */
};

struct codec {
    size_t size;
    const struct field *fields;
    const void *defaults; /* NULL: zeros */
    bool ignores_unknown_keys;
    bool is_bare; /* of a map's items: each is just the value of the one field, which is required */
};

/* clang-format off */
#define FIELDS(tag, ...) sizeof(struct tag), (const struct field[]){ __VA_ARGS__, { .offset = SIZE_MAX } }
#define CODEC(tag, ...) &(const struct codec){ FIELDS(tag, __VA_ARGS__) }
#define OPEN_CODEC(tag, ...) &(const struct codec){ FIELDS(tag, __VA_ARGS__), .ignores_unknown_keys = true }
#define CHOICES(...) .choices = (const char *const[]){ __VA_ARGS__, NULL }

/* A plain field. The compiler finds its type. */
#define FIELD(tag, member, key, ...) { _Generic(((struct tag *)0)->member,                         \
    const char *: FIELD_TEXT, const char *const *: FIELD_TEXTS, bool: FIELD_FLAG,                  \
    struct toggle: FIELD_TOGGLE, int: FIELD_INT, int64_t: FIELD_INT64, unsigned: FIELD_CHOICE,     \
    const json_t *: FIELD_JSON, json_t *: FIELD_JSON), key, offsetof(struct tag, member), __VA_ARGS__ }

#define NESTED(type, tag, member, key, ...) { FIELD_##type, key, offsetof(struct tag, member), __VA_ARGS__ }
#define ENGINES(tag, member, key, part) \
    NESTED(ENGINES, tag, member, key, .engines_codec = offsetof(struct engine, codecs.part))
/* clang-format on */

void *codec_new(const struct codec *codec, const struct engine *engine); /* with its defaults */

/* Into what codec_new has made. The error continues the value's own path: ".a[2].b: cause". */
bool codec_decode(const struct codec *codec, const struct engine *engine, const json_t *json,
                  void *value, struct error *error);
json_t *codec_encode(const struct codec *codec, const struct engine *engine, const void *value);

/* Changes when the encoding does, and costs far less. */
uint64_t codec_hash(const struct codec *codec, const struct engine *engine, const void *value);

int choice_named(const char *const *choices, const char *name); /* -1: none has that name */
