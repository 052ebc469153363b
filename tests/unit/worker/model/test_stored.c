/*
 * What earlier Drovers stored must still open, and mean the same. Each line of stored.jsonl is one
 * shape of record, journal or disruption. The commit under "by" stored it in its simulations,
 * unless that says "source": those were composed from its code.
 */
#include "tests/unit/unit.h"
#include "worker/model/cluster.h"

static bool is_retired(const char *key)
{
    return equal(key, "forceNewCluster") || starts_with(key, "RotateCA/");
}

/* An empty map or list says as much as none. */
static json_t *meaning_of(const json_t *value)
{
    if (!json_is_object(value) && !json_is_array(value))
        return json_share(value);
    json_t *meaning = json_is_object(value) ? json_object() : json_array();
    each_element(item, value)
        json_array_append_new(meaning, meaning_of(item));
    each_field(key, item, value)
        if (!is_retired(key))
            json_put(meaning, meaning_of(item), key);
    if (!json_object_size(meaning) && !json_array_size(meaning))
        json_decref(TAKE(meaning));
    return meaning;
}

/* NULL if it is refused. */
static json_t *store_again(const json_t *example, struct error *error)
{
    const struct engine *engine = engine_named(string_at(example, "engine"));
    const json_t *value = json_at(example, "value");
    if (equal(string_at(example, "kind"), "record")) {
        const struct record *record = record_decode(span_of(keep_text(json_text(value))), error);
        return record ? json_parse(span_of(record_encode(record)), NULL) : NULL;
    }
    if (equal(string_at(example, "kind"), "journal")) {
        struct journal journal;
        return journal_decode(value, engine, &journal, error)
                   ? codec_encode(&journal_codec, engine, &journal)
                   : NULL;
    }
    struct disruption disruption = { 0 };
    return codec_decode(&disruption_codec, NULL, value, &disruption, error)
               ? codec_encode(&disruption_codec, NULL, &disruption)
               : NULL;
}

static void every_stored_shape_keeps_its_meaning(void **state)
{
    json_error_t complaint;
    int count = 0, failures = 0;
    FILE *file = fopen(SOURCE_DIR "/tests/unit/worker/model/stored.jsonl", "re");
    assert_non_null(file);
    for (json_t *example; (example = keep(json_loadf(file, JSON_DISABLE_EOF_CHECK, &complaint)));) {
        struct error error = { 0 };
        const json_t *again = keep(store_again(example, &error));
        const json_t *wanted = json_at(example, json_at(example, "means") ? "means" : "value");
        count++;
        if (!again || !json_equal(keep(meaning_of(again)), keep(meaning_of(wanted)))) {
            print_error("line %d: %s\n", count, again ? keep_text(json_text(again)) : error.text);
            failures++;
        }
        scratch_free();
    }
    assert_true(feof(file) && count > 0);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(every_stored_shape_keeps_its_meaning) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
