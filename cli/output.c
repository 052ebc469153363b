#include "cli/output.h"

#include <stdio.h>

#include "drover/yaml.h"

void print_value(const json_t *value, const char *style)
{
    if (equal(style, "json")) {
        /* JSON alone would let the controls from U+0080 to U+009F through. */
        json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        putchar('\n');
    } else {
        auto_free char *text = yaml_text(value);
        fputs(text, stdout);
    }
    fflush(stdout);
}

void print_list(const json_t *objects, const char *style)
{
    json_auto_t *list = json_make("{apiVersion: v1, kind: List, items: %p}", json_share(objects));
    print_value(list, style);
}

void print_objects(const json_t *objects, const char *style)
{
    if (equal(style, "json")) {
        print_list(objects, style);
        return;
    }
    each_element(object, objects) {
        puts("---");
        print_value(object, style);
    }
}
