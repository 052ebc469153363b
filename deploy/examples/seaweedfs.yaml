# Three masters, three volume servers that keep two copies of everything, a filer with three etcd members
# for the names of files, and two S3 gateways. Applications mount the Secret media-client.
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
