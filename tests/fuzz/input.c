#include "tests/fuzz/fuzz.h"

struct span take_bytes(struct span *input, size_t most)
{
    struct span front = { input->data, MIN(most, input->length) };
    if (front.length)
        *input = (struct span){ input->data + front.length, input->length - front.length };
    return front;
}

uint64_t take_number(struct span *input, size_t bytes)
{
    struct span digits = take_bytes(input, bytes);
    uint64_t number = 0;
    for (size_t i = 0; i < digits.length; i++)
        number |= (uint64_t)(uint8_t)digits.data[i] << 8 * i;
    return number;
}

struct span take_until(struct span *input, const char *separator)
{
    const char *found = memmem(input->data, input->length, separator, strlen(separator));
    struct span front = take_bytes(input, found ? (size_t)(found - input->data) : input->length);
    take_bytes(input, strlen(separator));
    return front;
}

bool same_bytes(struct span a, struct span b)
{
    return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

bool lies_within(struct span part, struct span whole)
{
    return !part.length ||
           (part.data >= whole.data && part.data + part.length <= whole.data + whole.length);
}

bool is_printable(const char *text)
{
    json_auto_t *valid = json_string(text);
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            return false;
    return valid != NULL;
}

json_t *parse_strictly(struct span text)
{
    /* jansson skips a NUL that follows a number or a word. */
    if (!text.length || memchr(text.data, '\0', text.length))
        return NULL;
    return json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
}
