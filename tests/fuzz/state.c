#include "drover/engine.h"
#include "tests/fuzz/episode.h"

/* clang-format off */
static const char *const phases[] = {
    "adopt", "adopt-revision", "begin", "check", "check-clients", "choose-survivor", "clear-alarms",
    "close-way-back", "commit", "compact", "confirm", "coordinators", "copy", "count-cells",
    "defragment", "discard-others", "distrust-old", "enter-safe-mode", "finalize", "mark",
    "measure", "measure-again", "pause-bundle-controller", "prepare", "preserve-downgrade", "pull",
    "readdress", "rebuild", "recover", "remove-cells", "restore-copies", "roll", "sign-with-new",
    "spread-certificates", "spread-distrust", "spread-trust", "start", "start-alone", "stop",
    "stop-all", "switch", "trust-new", "try-image", "write-snapshots", NULL,
};
/* clang-format on */

static json_t *spoil(const json_t *value, struct span script)
{
    auto_free char *text = json_text(value);
    auto_buffer spoilt = damage(span_of(text), script, false);
    return parse_strictly(buffer_span(&spoilt));
}

static json_t *one_of(const char *const *names, struct span *script)
{
    return json_string(names[take_number(script, 1) % texts_count(names)]);
}

/* Damaged bytes hardly ever spell another state, and those are what a decoder must weigh. */
static void change_states(json_t *record, struct span *script)
{
    each_field(name, component, json_at(record, "components"))
        each_element(member, json_at(component, "members"))
            if (take_number(script, 1) % 4 == 1)
                json_put(member, one_of(member_state_names, script), "state");
}

static void check_record(const json_t *json)
{
    struct error error;
    const struct record *record = record_decode(span_of(keep_text(json_text(json))), &error);
    assert(record || starts_with(error.text, "record"));
    if (!record)
        return;
    const char *text = record_encode(record);
    const struct record *again = record_decode(span_of(text), &error);
    assert(again && equal(record_encode(again), text));
}

static void check_journal(const json_t *json, const struct engine *engine)
{
    struct error error;
    struct journal journal, again;
    if (!journal_decode(json, engine, &journal, &error)) {
        assert(starts_with(error.text, "status.operation"));
        return;
    }
    const json_t *stored_form = keep(codec_encode(&journal_codec, engine, &journal));
    bool is_sound = journal_decode(stored_form, engine, &again, &error);
    assert(is_sound && json_equal(stored_form, keep(codec_encode(&journal_codec, engine, &again))));
}

/* The low bits of `options` choose the record or the journal, and how it is spoilt. */
void damage_state(struct world *w, unsigned options, struct span script)
{
    if (!stored(w, KIND_SECRET, "db-identity"))
        return;
    json_t *record = keep(world_record(w)), *status = (json_t *)world_status(w);
    if (options % 4 < 2 || !status) {
        if (options % 2)
            change_states(record, &script);
        json_t *spoilt = keep(options & 4 ? json_share(record) : spoil(record, script));
        if (spoilt) {
            check_record(spoilt);
            world_put_record(w, json_share(spoilt));
        }
    } else {
        json_t *journal = json_at(status, "operation");
        if (!journal)
            journal = keep(json_make("{format: 1, startTime: '2026-01-01T00:00:00Z', phase: x}"));
        if (options % 2)
            json_put(journal, one_of(procedure_names + 1, &script), "procedure");
        if (options & 8)
            json_put(journal, one_of(phases, &script), "phase");
        json_t *spoilt = options & 4 ? json_share(journal) : spoil(journal, script);
        if (spoilt)
            check_journal(spoilt, engine_named(string_at(record, "engine")));
        json_put(status, spoilt, "operation");
    }
    scratch_free();
}
