type: object
description: Settings of etcd.
properties:
  quota:
    x-kubernetes-int-or-string: true
    description: >-
      The size at which the database raises its space alarm and takes no more writes, as a
      quantity. By default it is an eighth of the memory limit, and at most 2Gi, so that even tiny
      keys fit in memory. Keep it under 40% of the disk, since defragmenting needs room for a
      second copy. Changing it restarts the members.
  compactionRetention:
    type: string
    maxLength: 32
    description: >-
      How much history etcd keeps, as a duration such as 30m (the default) or 12h. "0" keeps
      all of it until the space alarm is raised.
  clientNames:
    type: array
    maxItems: 64
    items: {type: string, maxLength: 253}
    description: >-
      With tls.mode Provided, etcd admits only certificates that have the first DNS name of
      tls.client's, or one of these (from etcd 3.5.15 on). "*" admits all that the CA has signed.
      Changing it restarts the members.
