/* A bare connection, with the TLS and proxy of an HTTP request, for protocols that curl lacks. */
#pragma once

#include <sys/types.h>

#include "drover/http.h"

/*
 * Like http_send, but only connects. If the outcome is HTTP_ANSWERED, the call stays valid, with no
 * deadline, until http_cancel.
 */
struct http_call *tunnel_open(struct http_client *client, const struct http_request *request,
                              http_reply_fn *on_open, void *data);
int tunnel_fd(const struct http_call *tunnel);

/* Both return a count of bytes, 0 if they would block, or -1 once the connection is gone. */
ssize_t tunnel_write(struct http_call *tunnel, const void *bytes, size_t length);
ssize_t tunnel_read(struct http_call *tunnel, void *bytes, size_t room);
