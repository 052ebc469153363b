#include "cli/output.h"

#include <stdio.h>

#include "drover/yaml.h"

void print_objects(const json_t *objects, const char *style)
{
    if (equal(style, "json")) {
        json_auto_t *list =
            json_make("{apiVersion: v1, kind: List, items: %p}", json_share(objects));
        json_dumpf(list, stdout, JSON_INDENT(2));
        putchar('\n');
        return;
    }
    each_element(object, objects) {
        auto_free char *text = yaml_text(object);
        printf("---\n%s", text);
    }
}
