/* Gives values to libyaml's emitter, which quotes for syntax but knows nothing of types. */
#include "drover/yaml.h"

#include <ctype.h>
#include <strings.h>
#include <yaml.h>

/* Readers differ on what unquoted text means, so text goes unquoted only where all agree. */
static bool always_reads_as_text(const char *text)
{
    static const char *const words[] = {
        "y", "n", "yes", "no", "on", "off", "true", "false", "null"
    };
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    if (isdigit((unsigned char)*text)) /* "10Gi" has a letter that no number or date has */
        return text[strspn(text, "0123456789abcdefABCDEFxXoOtTzZ_.,:+- ")];
    const char *first = starts_with(text, "--") ? text + 2 : text;
    return isalpha((unsigned char)*first) || *text == '/' || *text == '$';
}

static yaml_scalar_style_t style_of(const char *text)
{
    /* Only YAML 1.1 takes these for line breaks, so they need escapes. */
    if (contains(text, "\xc2\x85") || contains(text, "\u2028") || contains(text, "\u2029"))
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (contains(text, "\n"))
        return YAML_LITERAL_SCALAR_STYLE;
    bool is_plain = always_reads_as_text(text) && !contains(text, ": ");
    return is_plain ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

/* The fewest digits that read back equal, with the point that YAML 1.1 needs. */
static char *spell_real(double number)
{
    for (int precision = 15;; precision++) {
        auto_free char *digits = format("%.*g", precision, number);
        int mantissa = (int)strcspn(digits, "e");
        if (strtod(digits, NULL) == number)
            return format("%.*s%s%s", mantissa, digits, contains(digits, ".") ? "" : ".0",
                          digits + mantissa);
    }
}

static int add_scalar(yaml_document_t *document, struct span text, yaml_scalar_style_t style)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text.data,
                                    (int)text.length, style);
}

/* Returns the number of the new node. */
static int add_value(yaml_document_t *document, const json_t *value)
{
    struct span text = { json_string_value(value), json_string_length(value) };
    if (text.data)
        return add_scalar(document, text, style_of(text.data));
    if (!json_is_object(value) && !json_is_array(value)) {
        auto_free char *word =
            json_is_real(value) ? spell_real(json_real_value(value)) : json_text(value);
        return add_scalar(document, span_of(word), YAML_PLAIN_SCALAR_STYLE);
    }
    int node = json_is_object(value)
                   ? yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE)
                   : yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
    each_field(key, field, value) {
        int name = add_scalar(document, span_of(key), style_of(key));
        yaml_document_append_mapping_pair(document, node, name, add_value(document, field));
    }
    each_element(element, value)
        yaml_document_append_sequence_item(document, node, add_value(document, element));
    return node;
}

static int collect(void *out, unsigned char *bytes, size_t length)
{
    buffer_add(out, bytes, length);
    return true;
}

char *yaml_text(const json_t *value)
{
    struct buffer out = { 0 };
    yaml_emitter_t emitter;
    yaml_document_t document;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, collect, &out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
    add_value(&document, value);
    if (!yaml_emitter_dump(&emitter, &document)) /* which frees the document */
        abort();
    yaml_emitter_delete(&emitter);
    return buffer_take(&out);
}
