# field: spec.components.member.resources.requests.cpu
# cause: put it in quotes: "0.5"
# refused: requests.cpu in body must be of type
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      resources:
        requests: {cpu: 0.5}
