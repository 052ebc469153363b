type: object
description: Settings of CockroachDB.
properties:
  checkVersion:
    type: boolean
    description: >-
      Unless this is false, a Job confirms that the image holds the stated version before any pod
      runs it.
  license:
    type: object
    description: The licence key, which is installed again whenever its Secret changes.
    required: [secretName]
    properties:
      secretName:
        type: string
        maxLength: 253
        description: A Secret in the cluster's namespace.
      key:
        type: string
        maxLength: 253
        description: The key within the Secret; `license` by default.
