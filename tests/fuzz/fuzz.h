/* What the fuzzers share. A property is an assert: those are on in every build. */
#pragma once

#include "drover/json.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define INPUT(data, size) ((struct span){ (const char *)(data), (size) })

/* These consume the front of an input. One that has run out gives zeros and empty spans. */
struct span take_bytes(struct span *input, size_t most);
uint64_t take_number(struct span *input, size_t bytes);
struct span take_until(struct span *input, const char *separator); /* drops the separator */

/* The most bytes that were allocated at once since the last call, beyond those allocated then. */
size_t memory_peak(void);
#define MEMORY_CAP ((size_t)32 << 20)

bool same_bytes(struct span a, struct span b);
bool lies_within(struct span part, struct span whole);
bool is_printable(const char *text); /* one line of valid UTF-8 */

/* What jansson makes of a text, or NULL. Unlike json_parse, it refuses duplicate keys. */
json_t *parse_strictly(struct span text);

/*
 * Spoils a real text as `script` says, so that an input gets past the first checks of its reader.
 * Values of JSON, or else words and lines, are replaced, swapped, doubled and cut. The result has
 * no spare byte after it, unless `terminated`.
 */
struct buffer damage(struct span text, struct span script, bool terminated);
