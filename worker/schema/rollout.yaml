names:
  kind: DroverRollout
  plural: droverrollouts
  singular: droverrollout
  shortNames: [drr]
scope: Cluster
columns:
- {name: Phase, type: string, jsonPath: .status.phase}
- {name: Waiting, type: integer, jsonPath: .status.waiting}
- {name: In progress, type: integer, jsonPath: .status.inProgress}
- {name: Succeeded, type: integer, jsonPath: .status.succeeded}
- {name: Failed, type: integer, jsonPath: .status.failed}
- {name: Message, type: string, jsonPath: .status.message}
- {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
schema:
  type: object
  description: >-
    A budget for disruption. A cluster that it selects starts a restart or an upgrade only with a
    permit. Creating, scaling and healing never wait. The one named drover-built-in ignores its
    selectors, and governs the restarts that nobody asked for, where no other does.
  required: [spec]
  properties:
    metadata: {type: object}
    spec:
      type: object
      description: Which clusters, how many at once, and when.
      properties:
        selector: &selector
          type: object
          description: Clusters, by their labels; by default, all.
          properties:
            matchLabels:
              type: object
              description: Labels that must all be there.
              maxProperties: 32
              additionalProperties: {type: string, maxLength: 63}
            matchExpressions:
              type: array
              description: Requirements that must all hold.
              maxItems: 32
              items:
                type: object
                required: [key, operator]
                properties:
                  key: {type: string, maxLength: 317, description: The label.}
                  operator:
                    type: string
                    description: How it relates to the values.
                    enum: [In, NotIn, Exists, DoesNotExist]
                  values:
                    type: array
                    description: For In and NotIn.
                    maxItems: 256
                    items: {type: string, maxLength: 63}
        namespaceSelector:
          <<: *selector
          description: Their namespaces, by their labels; by default, all.
        maxConcurrent:
          x-kubernetes-int-or-string: true
          description: >-
            How many may be disrupted at once: a number, or a percentage of those selected, rounded
            down. By default and at least 1; never more than 1000.
        canary:
          type: object
          description: Clusters that go first. The rest wait until these have stayed healthy.
          required: [count]
          properties:
            count: {type: integer, minimum: 1, maximum: 100, description: How many.}
            soak: &duration
              type: string
              description: How long each must stay healthy; by default, no longer than it takes to see that.
              title: a duration such as 10m
              maxLength: 32
              pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
        windows:
          type: array
          description: When a disruption may start; by default, always.
          minItems: 1
          maxItems: 32
          items:
            type: object
            required: [start, duration]
            properties:
              days:
                type: array
                description: The days on which it opens; by default, all.
                minItems: 1
                maxItems: 7
                items: {type: string, enum: [Mon, Tue, Wed, Thu, Fri, Sat, Sun]}
              start:
                type: string
                description: The time of day at which it opens, in quotes.
                title: a time of day such as "02:00"
                maxLength: 5
                pattern: '^([01][0-9]|2[0-3]):[0-5][0-9]$'
              duration:
                <<: *duration
                description: How long it stays open, from `1m` to `7d`.
              timeZone:
                type: string
                description: A name such as Europe/Berlin; by default, UTC.
                maxLength: 64
        progressDeadline:
          <<: *duration
          description: A cluster that is not healthy this long after its start has failed; by default `30m`.
        haltAfterFailures:
          type: integer
          minimum: 1
          description: >-
            This many failed clusters halt the rollout; by default 1. So does one failed canary. Failures
            that all lie in one namespace halt only that namespace.
        paused: {type: boolean, description: "While true, no permit is given. Work under way goes on."}
    status:
      type: object
      description: The leader's ledger.
      properties:
        observedGeneration: {type: integer, format: int64, description: The generation that it describes.}
        phase: {type: string, enum: [Idle, Progressing, Halted], description: An invalid rollout is Halted too.}
        message: {type: string, description: "What holds it up, for people."}
        selected: {type: integer, description: The clusters that it selects.}
        waiting: {type: integer, description: Those that ask for a permit.}
        inProgress: {type: integer, description: "Those that have one, or soak."}
        succeeded: {type: integer, description: Those that have finished since it was last Idle.}
        failed: {type: integer, description: Those that have failed and are not mended.}
        format: {type: integer, description: The version of the fields below.}
        permits:
          type: object
          description: By the uid of the cluster.
          additionalProperties:
            type: object
            properties:
              cluster: {type: string, description: Its namespace and name.}
              state: {type: string, description: "Permitted, Soaking or Failed."}
              message: {type: string, description: Why it has failed.}
              change: {type: string, description: What it was given for; absent once the spec has changed again.}
              halts: {type: string, description: "Whom its failure holds: Namespace, or Change for all that ask for the same."}
              haltsFrom: {type: string, description: The change is halted for clusters that were created then or later.}
              excused: {type: boolean, description: A witness has succeeded since it failed.}
              witness: {type: boolean, description: Whether it tries a change that has failed in several namespaces.}
              created: {type: string, description: When the cluster was created.}
              canary: {type: boolean, description: Whether others wait for it.}
              since: {type: string, description: When the permit was given.}
              request: {type: string, description: The id in the cluster's status.disruption.}
              seenAt: {type: string, description: The cluster's resourceVersion at that time.}
        proofs:
          type: object
          description: For each change, when its latest canaries had soaked.
          additionalProperties: {type: array, items: {type: string}}
        halted: {type: boolean, description: "True while any failure halts, if only its own namespace."}
        resumed: {type: string, description: The last value of the annotation drover.dev/resume.}
