/* Follows the Secret with the fleet's keys. The leader makes new ones whenever there is none. */
#pragma once

#include "drover/kube.h"
#include "drover/transport.h"

struct keyring_handler {
    void (*changed)(void *data, const struct fleet_keys *keys);
    void (*founded)(void *data); /* it made the Secret, and had never seen one */
};

struct keyring;
struct keyring *keyring_new(struct kube_client *client, const char *namespace,
                            const struct keyring_handler *handler, void *data);
void keyring_free(struct keyring *keyring);

void keyring_set_leading(struct keyring *keyring, bool leading);
bool keyring_has_keys(const struct keyring *keyring);
