# Storage, dynamic tables and both kinds of proxy, with TLS. Applications mount the Secret lake-client.
# To run operations too, give exec-node some replicas, in a namespace that allows privileged pods.
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: lake
spec:
  engine: ytsaurus
  version: "25.2.2"
