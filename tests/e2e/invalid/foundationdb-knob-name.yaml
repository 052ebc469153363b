# field: spec.foundationdb.knobs.a=1 --datadir
# cause: small letters
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: foundationdb
  version: "7.3.69"
  foundationdb:
    knobs: {"a=1 --datadir": "/"}
