# field: spec.components.member.claimTemplate.spec.$patch
# cause: must be replace or delete
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      claimTemplate:
        spec: {$patch: merge}
