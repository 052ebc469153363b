/*
 * Lets end-to-end tests compare the data layer with other programs. It reads one document:
 *   data-probe merge   [{original, patch}] -> [the merged pod, or the error's text], as JSON
 *   data-probe read    -> JSON
 *   data-probe write   -> YAML
 */
#include <stdio.h>

#include "drover/patch.h"
#include "drover/yaml.h"

static json_t *merge_all(const json_t *cases)
{
    json_t *results = json_array();
    each_element(one, cases) {
        struct error error;
        json_t *merged = strategic_merge(PATCH_POD_TEMPLATE, json_at(one, "original"),
                                         json_at(one, "patch"), &error);
        json_array_append_new(results, merged ? merged : json_string(error.text));
    }
    return results;
}

int main(int argc, char **argv)
{
    auto_buffer text = { 0 };
    struct error error = { "usage: data-probe merge|read|write" };
    bool have_text = argc == 2 && read_file("-", YAML_MAX_BYTES, &text, &error);
    json_auto_t *input = have_text ? yaml_parse(buffer_span(&text), "<stdin>", &error) : NULL;
    if (!input) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    json_auto_t *result = equal(argv[1], "merge") ? merge_all(input) : json_share(input);
    auto_free char *output = equal(argv[1], "write") ? yaml_text(result) : json_text(result);
    fputs(output, stdout);
    return EXIT_SUCCESS;
}
