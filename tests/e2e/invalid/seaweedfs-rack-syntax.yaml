# field: spec.components.volume.settings.rack
# cause: letters, digits
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
  components:
    volume:
      settings: {rack: "$(WEED_JWT_SIGNING_KEY)"}
