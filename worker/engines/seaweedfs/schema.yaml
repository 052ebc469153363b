type: object
description: Settings of SeaweedFS.
properties:
  replication:
    type: string
    maxLength: 3
    description: >-
      Three digits from 0 to 2, in quotes: how many extra copies of a volume go to other data
      centres, to other racks, and to other servers of the same rack. The default is "001". A
      change applies to new volumes, and restarts the masters.
  volumeSize:
    x-kubernetes-int-or-string: true
    description: >-
      The size at which a volume is full, as a quantity from 1Mi to 30000Mi; 1Gi by default. A
      volume holds one bucket's data, and a disk has room for its size divided by this, less one.
  volumeGrowth:
    type: integer
    minimum: 1
    maximum: 64
    description: >-
      How many volumes a bucket gets when it needs more; 1 by default. More of them spread a
      bucket's writes over more servers.
  filerStore:
    type: object
    description: >-
      A database that all filers share, instead of the store on the one filer's disk. It cannot be
      added or removed once the cluster has formed.
    required: [secretName]
    properties:
      secretName:
        type: string
        minLength: 1
        maxLength: 253
        description: A Secret whose key filer.toml enables the store.
