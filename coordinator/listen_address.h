/* Where a coordinator listens, and what it tells the workers. Both are for start-up: they block. */
#pragma once

#include "drover/base.h"

/* The IP of HOST:PORT, or "" for every address. It is the caller's. */
bool address_resolve(const char *address, char **ip, int *port, struct error *error);

/* HOST:PORT for a listener; for one on every address, this machine's first that others can use. */
char *address_advertised(const char *ip, int port, struct error *error);
