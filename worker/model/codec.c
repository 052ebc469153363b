#include "worker/model/codec.h"

#include <inttypes.h>

#define each_field_of(field, codec)                                                                \
    for (const struct field *(field) = (codec)->fields; (field)->offset != SIZE_MAX; (field)++)
#define AS(type, place) (*(type *)(place))

/* How the structs of a list or a map begin. */
struct link {
    struct link *next;
    const char *name;
};

static const struct codec *inner(const struct field *field, const struct engine *engine)
{
    static const struct field end = { .offset = SIZE_MAX };
    static const struct codec empty = { 1, &end };
    const struct codec *codec =
        field->type == FIELD_ENGINES
            ? AS(const struct codec *const, (const char *)engine + field->engines_codec)
            : field->of;
    return codec ? codec : &empty;
}

int choice_named(const char *const *choices, const char *name)
{
    for (int i = 0; choices[i] && !is_empty(name); i++)
        if (equal(choices[i], name))
            return i;
    return -1;
}

static void fill(const struct codec *codec, const struct engine *engine, char *value)
{
    if (codec->defaults)
        memcpy(value, codec->defaults, codec->size);
    each_field_of(field, codec)
    {
        if (field->type == FIELD_STRUCT)
            fill(field->of, engine, value + field->offset);
        else if (field->type == FIELD_ENGINES)
            AS(void *, value + field->offset) = codec_new(inner(field, engine), engine);
        else if (field->type == FIELD_OTHERS)
            AS(json_t *, value + field->offset) = keep(json_object());
    }
}

void *codec_new(const struct codec *codec, const struct engine *engine)
{
    void *value = keep_zeroed(1, codec->size);
    fill(codec, engine, value);
    return value;
}

/* Decoding ------------------------------------------------------------------------------------- */

static bool must_be(bool is_so, const char *what, struct error *error)
{
    return is_so || error_set(error, ": must be %s", what);
}

static bool decode_number(const struct field *field, const json_t *json, void *place,
                          struct error *error)
{
    int64_t number = json_integer_value(json);
    int64_t most = field->most ? field->most : field->type == FIELD_INT ? INT32_MAX : INT64_MAX / 2;
    if (!must_be(json_is_integer(json), "a whole number", error))
        return false;
    if (number < field->least || number > most)
        return error_set(error, ": must be from %" PRId64 " to %" PRId64, field->least, most);
    if (field->type == FIELD_INT)
        AS(int, place) = (int)number;
    else
        AS(int64_t, place) = number;
    return true;
}

static bool decode_choice(const struct field *field, const json_t *json, unsigned *choice,
                          struct error *error)
{
    int found = choice_named(field->choices, json_string_value(json));
    auto_buffer all = { 0 };
    for (const char *const *name = field->choices; found < 0 && *name; name++)
        buffer_printf(&all, "%s%s", all.length ? ", " : "", *name);
    *choice = (unsigned)MAX(found, 0);
    return found >= 0 || error_set(error, ": must be one of %s", buffer_text(&all));
}

static bool decode_texts(const json_t *json, const char ***texts, struct error *error)
{
    *texts = keep_zeroed(json_array_size(json) + 1, sizeof(char *));
    each_element(item, json)
        if (!((*texts)[item_index] = json_string_value(item)))
            return error_set(error, "[%zu]: must be a string", item_index);
    return must_be(json_is_array(json), "a list", error);
}

static bool decode_links(const struct field *field, const struct engine *engine, const json_t *json,
                         struct link **end, struct error *error)
{
    bool is_list = field->type == FIELD_LIST;
    if (is_list ? !json_is_array(json) : !json_is_object(json))
        return must_be(false, is_list ? "a list" : "a map", error);
    each_element(item, json) {
        if (!codec_decode(field->of, engine, item, *end = codec_new(field->of, engine), error))
            return error_set(error, "[%zu]%s", item_index, error->text);
        end = &(*end)->next;
    }
    each_field(name, item, json) {
        if (!codec_decode(field->of, engine, item, *end = codec_new(field->of, engine), error))
            return error_set(error, ".%.64s%s", name, error->text);
        (*end)->name = name;
        end = &(*end)->next;
    }
    return true;
}

static bool decode_field(const struct field *field, const struct engine *engine, const json_t *json,
                         void *place, struct error *error)
{
    switch (field->type) {
    case FIELD_TEXT:
        return must_be((AS(const char *, place) = json_string_value(json)), "a string", error);
    case FIELD_TEXTS:
        return decode_texts(json, place, error);
    case FIELD_FLAG:
        AS(bool, place) = json_is_true(json);
        return must_be(json_is_boolean(json), "true or false", error);
    case FIELD_TOGGLE:
        AS(struct toggle, place) = (struct toggle){ json_is_true(json), json_is_false(json) };
        return must_be(json_is_boolean(json), "true or false", error);
    case FIELD_INT:
    case FIELD_INT64:
        return decode_number(field, json, place, error);
    case FIELD_CHOICE:
        return decode_choice(field, json, place, error);
    case FIELD_JSON:
        AS(const json_t *, place) = json;
        return true;
    case FIELD_STRUCT:
        return codec_decode(field->of, engine, json, place, error);
    case FIELD_POINTER:
    case FIELD_ENGINES:
        AS(void *, place) = codec_new(inner(field, engine), engine);
        return codec_decode(inner(field, engine), engine, json, AS(void *, place), error);
    case FIELD_LIST:
    case FIELD_MAP:
        return decode_links(field, engine, json, place, error);
    default:
        return true;
    }
}

/* A field that takes the other keys is the last of its table. */
static bool decode_key(const struct codec *codec, const struct engine *engine, const char *key,
                       json_t *json, char *value, struct error *error)
{
    each_field_of(field, codec)
    {
        void *place = value + field->offset;
        if (field->key && *field->key == *key && equal(field->key, key))
            return decode_field(field, engine, json, place, error);
        if (field->type == FIELD_ENGINES && !field->key)
            return decode_key(inner(field, engine), engine, key, json, AS(char *, place), error);
        if (field->type == FIELD_OTHERS)
            return json_object_set(AS(json_t *, place), key, json) == 0;
    }
    return codec->ignores_unknown_keys || error_set(error, ": is not a known field");
}

bool codec_decode(const struct codec *codec, const struct engine *engine, const json_t *json,
                  void *value, struct error *error)
{
    if (codec->is_bare)
        return decode_field(codec->fields, engine, json, (char *)value + codec->fields->offset,
                            error);
    if (!must_be(json_is_object(json), "a map", error))
        return false;
    each_field(key, item, json)
        if (!json_is_null(item) && !decode_key(codec, engine, key, item, value, error))
            return error_set(error, ".%.64s%s", key, error->text);
    each_field_of(field, codec)
    {
        const json_t *given = field->required ? json_object_get(json, field->key) : json;
        if (!given || json_is_null(given))
            return error_set(error, ".%s: is missing", field->key);
        if (field->type == FIELD_WHOLE)
            AS(const json_t *, (char *)value + field->offset) = json;
    }
    return true;
}

/* Encoding ------------------------------------------------------------------------------------- */

static int64_t number_in(const struct field *field, const void *place)
{
    const struct toggle *toggle = place;
    return field->type == FIELD_FLAG     ? AS(const bool, place)
           : field->type == FIELD_TOGGLE ? toggle->is_on - toggle->is_off
           : field->type == FIELD_INT64  ? AS(const int64_t, place)
                                         : AS(const int, place);
}

/* Steals the container. */
static json_t *unless_empty(const struct field *field, json_t *container)
{
    if (!field->required && !json_array_size(container) && !json_object_size(container))
        json_decref(TAKE(container));
    return container;
}

static json_t *encode_items(const struct field *field, const struct engine *engine,
                            const void *first)
{
    json_t *items = field->type == FIELD_MAP ? json_object() : json_array();
    for (const char *const *text = first; field->type == FIELD_TEXTS && text && *text; text++)
        json_array_append_new(items, json_make("%s", *text));
    for (const struct link *link = first; field->type != FIELD_TEXTS && link; link = link->next) {
        if (field->type == FIELD_MAP)
            json_object_set_new(items, link->name, codec_encode(field->of, engine, link));
        else
            json_array_append_new(items, codec_encode(field->of, engine, link));
    }
    return unless_empty(field, items);
}

/* NULL if it is left out. */
static json_t *encode_field(const struct field *field, const struct engine *engine,
                            const void *place)
{
    switch (field->type) {
    case FIELD_TEXT:
        return AS(char *const, place) ? json_make("%s", AS(char *const, place)) : NULL;
    case FIELD_FLAG:
    case FIELD_TOGGLE:
        return number_in(field, place) || field->required
                   ? json_boolean(number_in(field, place) > 0)
                   : NULL;
    case FIELD_INT:
    case FIELD_INT64:
        return number_in(field, place) || field->required ? json_integer(number_in(field, place))
                                                          : NULL;
    case FIELD_CHOICE:
        return number_in(field, place) || field->required
                   ? json_string(field->choices[number_in(field, place)])
                   : NULL;
    case FIELD_JSON:
    case FIELD_OTHERS:
        return json_share(AS(json_t *const, place));
    case FIELD_STRUCT:
        return unless_empty(field, codec_encode(field->of, engine, place));
    case FIELD_POINTER:
        return AS(void *const, place) ? codec_encode(field->of, engine, AS(void *const, place))
                                      : NULL;
    case FIELD_ENGINES:
        return unless_empty(field,
                            codec_encode(inner(field, engine), engine, AS(void *const, place)));
    case FIELD_TEXTS:
    case FIELD_LIST:
    case FIELD_MAP:
        return encode_items(field, engine, AS(void *const, place));
    default:
        return NULL;
    }
}

json_t *codec_encode(const struct codec *codec, const struct engine *engine, const void *value)
{
    if (codec->is_bare)
        return encode_field(codec->fields, engine, (const char *)value + codec->fields->offset);
    json_t *object = json_object();
    each_field_of(field, codec)
    {
        json_t *encoded = encode_field(field, engine, (const char *)value + field->offset);
        if (encoded && field->key)
            json_object_set_new(object, field->key, encoded);
        else if (encoded)
            json_object_update_new(object, encoded);
    }
    return object;
}

static uint64_t hash_field(const struct field *field, const struct engine *engine,
                           const void *place)
{
    uint64_t hash = HASH_START;
    switch (field->type) {
    case FIELD_TEXT:
        return AS(char *const, place) ? hash_text(hash, AS(char *const, place)) : 0;
    case FIELD_TEXTS:
        return texts_hash(hash, AS(const char *const *const, place));
    case FIELD_JSON:
    case FIELD_OTHERS:
        return AS(json_t *const, place) ? json_digest(AS(json_t *const, place)) : 0;
    case FIELD_STRUCT:
        return codec_hash(field->of, engine, place);
    case FIELD_POINTER:
    case FIELD_ENGINES:
        return AS(void *const, place)
                   ? codec_hash(inner(field, engine), engine, AS(void *const, place))
                   : 0;
    case FIELD_LIST:
    case FIELD_MAP:
        for (const struct link *link = AS(void *const, place); link; link = link->next)
            hash = hash_number(field->type == FIELD_MAP ? hash_text(hash, link->name) : hash,
                               codec_hash(field->of, engine, link));
        return hash;
    case FIELD_WHOLE:
    case FIELD_RETIRED:
        return 0;
    default:
        return (uint64_t)number_in(field, place);
    }
}

uint64_t codec_hash(const struct codec *codec, const struct engine *engine, const void *value)
{
    uint64_t hash = HASH_START;
    each_field_of(field, codec)
    {
        uint64_t part = hash_field(field, engine, (const char *)value + field->offset);
        hash = part ? hash_number(hash_number(hash, field - codec->fields), part) : hash;
    }
    return hash;
}
