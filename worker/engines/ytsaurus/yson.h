/* Text YSON, the format of YTsaurus's configuration. */
#pragma once

#include "drover/engine.h"

/*
 * One key or item a line, keys sorted. Every key and string is quoted, and whatever in it is not
 * printable ASCII is escaped, so text can neither end its string nor start a line. The caller frees
 * the result.
 */
char *yson_text(const json_t *value);
