# field: spec.components.member.podTemplate.spec.containers[0]
# cause: lacks the merge key name
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      podTemplate:
        spec:
          containers:
          - image: busybox
