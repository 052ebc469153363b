# field: spec.components.master.settings.config.enable_provision_lock
# cause: Drover sets this itself
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: lake
spec:
  engine: ytsaurus
  version: "25.2.2"
  components:
    master: {settings: {config: {enable_provision_lock: false}}}
