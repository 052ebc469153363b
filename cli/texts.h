/*
 * Commands keep what they need for a moment as a pass does: with `keep` and `textf`. It is freed
 * when the command ends, and also by screen_show and by every preview or forecast.
 */
#pragma once

#include "drover/scratch.h"

#define each_of(text, ...) each_text(text, ((const char *const[]){ __VA_ARGS__, NULL }))

static inline const char *text_or(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}

#define text_at(...) text_or(string_at(__VA_ARGS__), "")
