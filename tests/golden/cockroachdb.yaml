ledger-node:
  metadata:
    annotations:
      drover.dev/template: 75e5fdc39b40bc41
    labels:
      app.kubernetes.io/component: node
      app.kubernetes.io/instance: ledger
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: cockroachdb
      drover.dev/cluster: ledger
      drover.dev/component: node
      drover.dev/shard: '210'
  spec:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchLabels:
                drover.dev/cluster: ledger
                drover.dev/component: node
            topologyKey: kubernetes.io/hostname
          weight: 100
    automountServiceAccountToken: false
    containers:
    - args:
      - start
      - --advertise-host=$(POD_NAME).ledger-node-peer.default.svc.cluster.local
      - --listen-addr=:26258
      - --sql-addr=:26257
      - --http-port=8080
      - --join=ledger-node-0.ledger-node-peer.default.svc.cluster.local:26258,ledger-node-1.ledger-node-peer.default.svc.cluster.local:26258,ledger-node-2.ledger-node-peer.default.svc.cluster.local:26258
      - --certs-dir=/cockroach/cockroach-certs
      - --store=/cockroach/cockroach-data
      - --cache=512MiB
      - --max-sql-memory=512MiB
      - --logtostderr=INFO
      command:
      - /bin/sh
      - -c
      - tiers=${REGION:+region=$REGION,}${ZONE:+zone=$ZONE,}; exec "$0" "$@" ${tiers:+"--locality=${tiers%,}"}
      - /cockroach/cockroach
      env:
      - name: COCKROACH_CHANNEL
        value: kubernetes-operator-unknown
      - name: POD_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: POD_UID
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.uid
      - name: REGION
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.labels['topology.kubernetes.io/region']
      - name: ZONE
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.labels['topology.kubernetes.io/zone']
      - name: GOMAXPROCS
        valueFrom:
          resourceFieldRef:
            divisor: '1'
            resource: limits.cpu
      image: cockroachdb/cockroach:v25.4.1
      name: cockroachdb
      ports:
      - containerPort: 26257
        name: sql
        protocol: TCP
      - containerPort: 26258
        name: grpc
        protocol: TCP
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 2
        httpGet:
          path: /health?ready=1
          port: 8080
          scheme: HTTPS
        periodSeconds: 5
        timeoutSeconds: 5
      resources:
        limits:
          memory: 2Gi
        requests:
          cpu: 100m
          memory: 512Mi
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        readOnlyRootFilesystem: true
      volumeMounts:
      - mountPath: /cockroach/cockroach-data
        name: datadir
      - mountPath: /cockroach/cockroach-certs
        name: certs
        readOnly: true
    enableServiceLinks: false
    securityContext:
      fsGroup: 1000581000
      fsGroupChangePolicy: OnRootMismatch
      runAsGroup: 1000581000
      runAsNonRoot: true
      runAsUser: 1000581000
      seccompProfile:
        type: RuntimeDefault
    terminationGracePeriodSeconds: 300
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          drover.dev/cluster: ledger
          drover.dev/component: node
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    volumes:
    - name: certs
      projected:
        defaultMode: 288
        sources:
        - secret:
            items:
            - key: ca.crt
              path: ca.crt
            - key: tls.crt
              path: node.crt
            - key: tls.key
              path: node.key
            name: ledger-node-tls
        - secret:
            items:
            - key: tls.crt
              path: client.root.crt
            - key: tls.key
              path: client.root.key
            name: ledger-root-tls
