# field: spec.seaweedfs.embeddedStore
# cause: not allowed with filerStore
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
  seaweedfs:
    embeddedStore: true
    filerStore: {secretName: store}
