/*
 * curl parses a call's certificates and key for each connection, which with OpenSSL 3 costs more
 * than the handshake. This keeps the last few that were used, parsed.
 */
#pragma once

#include <curl/curl.h>

#include "drover/http.h"

/* Has the call use them. NULL if that cannot be done: then curl should be given the text. */
struct parsed_tls *parsed_tls_attach(CURL *easy, const struct http_tls *tls);
void parsed_tls_release(struct parsed_tls *parsed); /* once the call is over; accepts NULL */
