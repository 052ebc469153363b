apiVersion: v2
name: drover
description: A Kubernetes operator for thousands of tenant databases
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [operator, etcd, seaweedfs, cockroachdb, foundationdb, ytsaurus]
