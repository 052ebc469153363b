/* Structured logs on standard error: log_info("elected", "identity", name, "term", digits). */
#pragma once

#include "drover/base.h"

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR };

void log_configure(const char *least_level, bool in_json);
bool log_enabled(enum log_level level);

/* A message, then pairs of key and text. A pair whose text is NULL is left out. */
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_at(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_at(level, ...)                                                                         \
    (log_enabled(level) ? log_write((level), (const char *const[]){ __VA_ARGS__, NULL }) : (void)0)
void log_write(enum log_level level, const char *const *message_and_pairs);

/* A number as text that lives until the end of the enclosing block. */
#define log_number(number) log_digits((char[24]){ 0 }, (int64_t)(number))
const char *log_digits(char room[24], int64_t number);
