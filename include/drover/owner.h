/* The Lease that says which fleet has the clusters. Its holder is that fleet's namespace. */
#pragma once

#define OWNER_LEASE "drover-owner"
#define OWNER_NAMESPACE "kube-system" /* it always exists, and no tenant can write there */
