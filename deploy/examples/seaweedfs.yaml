# Three masters, three volume servers that keep two copies of everything, a filer and two S3 gateways.
# Applications mount the Secret media-client.
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
