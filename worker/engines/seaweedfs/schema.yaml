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
  volumeTLS:
    type: boolean
    description: >-
      Makes volume servers' HTTP port want mutual TLS. By default it is plain, and wants a signed
      token for each read and write. Leave it so if S3 clients use server-side encryption, since the
      gateway cannot read large encrypted objects, or ranges of any, over TLS. Reads and writes fail
      while a change restarts the pods.
  acceptLostVolumes:
    type: array
    maxItems: 10000
    items: {type: integer, minimum: 1}
    description: >-
      The ids of volumes that have lost every copy, and that status need no longer report.
  filerStore:
    type: object
    description: >-
      A database of yours for the names of files, instead of the etcd that Drover runs for them. It
      cannot be added or removed once the cluster has formed.
    required: [secretName]
    properties:
      secretName:
        type: string
        minLength: 1
        maxLength: 253
        description: A Secret whose key filer.toml enables the store.
  embeddedStore:
    type: boolean
    description: >-
      Keeps the names of files on the one filer's disk, instead of in an etcd. That saves three
      pods, but losing that disk loses every name. To leave it later, remove this field and run the
      operation MoveFilerStore.
  etcdStore:
    type: object
    description: The etcd that Drover runs for the names of files, as DroverCluster `<name>-names`.
    properties:
      version:
        type: string
        description: Its version. By default it stays at the one that it was created with.
        title: a version such as "3.6.5"
        maxLength: 64
        pattern: '^v?[0-9]{1,6}\.[0-9]{1,6}(\.[0-9]{1,6})?([-_][-_.0-9A-Za-z]+)?$'
      image:
        type: string
        description: Its image, as in `spec.image`; by default the official one.
        title: an image such as registry.example/etcd
        maxLength: 512
        pattern: '^[A-Za-z0-9][-A-Za-z0-9._:/@]*$'
      quota:
        x-kubernetes-int-or-string: true
        description: How large it may grow, as in `spec.etcd.quota`.
      member:
        type: object
        description: >-
          Its `spec.components.member`, such as `replicas`, `storage` and `resources`. The filer's
          storage class and scheduling are the defaults.
        x-kubernetes-preserve-unknown-fields: true
  acceptStore:
    type: string
    maxLength: 32
    description: >-
      Lets a cluster that is stalled with `FilerStoreLost` go on with its store as it is, even if
      that is empty. The condition's message gives the value, which is good for that one loss.
