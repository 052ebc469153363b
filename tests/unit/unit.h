/* cmocka, with the headers that it needs first, and assertions on JSON and text. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "drover/json.h"

/* ONLY=name runs one test of a program. It may hold * and ?. */
__attribute__((constructor)) static void select_tests(void)
{
    cmocka_set_test_filter(getenv("ONLY"));
}

/* `expected` is a json_make template, so a test reads like the manifest that it checks. */
#define assert_json(actual, ...)                                                                   \
    do {                                                                                           \
        json_auto_t *expected_ = json_make(__VA_ARGS__);                                           \
        const json_t *actual_ = (actual);                                                          \
        if (!json_equal(actual_, expected_))                                                       \
            fail_msg("\n   got %s\nwanted %s", actual_ ? json_text(actual_) : "nothing",           \
                     json_text(expected_));                                                        \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *text_ = (text);                                                                \
        if (!contains(text_, (part)))                                                              \
            fail_msg("\"%s\" lacks \"%s\"", text_ ? text_ : "(null)", (part));                     \
    } while (0)
