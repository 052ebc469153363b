#pragma once

#include "drover/json.h"

/*
 * What the root element of an S3 reply holds, two levels deep: {name: text} for an element of text,
 * and {name: [{name: text}]} for those with elements in them. NULL unless it is whole, sound XML.
 */
json_t *xml_parse(struct span text);
