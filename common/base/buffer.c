#include "drover/base.h"

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    size_t needed = buffer->length + length + 1;
    if (needed > buffer->capacity) {
        buffer->capacity = MAX(needed, MAX(2 * buffer->capacity, 64));
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *pattern, ...)
{
    auto_free char *text = format_arguments(pattern);
    buffer_add_text(buffer, text);
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    assert(length <= buffer->length);
    if (!length)
        return;
    buffer->length -= length;
    memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){ buffer_text(buffer), buffer->length };
}

char *buffer_take(struct buffer *buffer)
{
    char *text = xrealloc(buffer->data, buffer->length + 1);
    text[buffer->length] = '\0';
    *buffer = (struct buffer){ 0 };
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){ 0 };
}
