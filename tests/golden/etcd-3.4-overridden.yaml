old-member:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: 269ae7cc1bf14de0
    labels:
      app.kubernetes.io/component: member
      app.kubernetes.io/instance: old
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: etcd
      drover.dev/cluster: old
      drover.dev/component: member
      drover.dev/shard: '103'
      team: shop
  spec:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              drover.dev/cluster: old
              drover.dev/component: member
          topologyKey: kubernetes.io/hostname
    automountServiceAccountToken: false
    containers:
    - args:
      - --name=$(POD_NAME)
      - --data-dir=/var/lib/etcd/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://$(POD_NAME).old-member-peer.shop.svc.cluster.local:2379
      - --listen-peer-urls=http://0.0.0.0:2380
      - --initial-advertise-peer-urls=http://$(POD_NAME).old-member-peer.shop.svc.cluster.local:2380
      - --listen-metrics-urls=http://0.0.0.0:2381
      - --auto-compaction-mode=periodic
      - --auto-compaction-retention=1800s
      - --quota-backend-bytes=268435456
      - --snapshot-count=5000
      - --pre-vote=true
      - --log-level=debug
      command:
      - /only-in-namespace/$(POD_NAMESPACE)/../../usr/local/bin/etcd
      env:
      - name: POD_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: GOMEMLIMIT
        value: '1610612736'
      - name: POD_NAMESPACE
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.namespace
      envFrom:
      - secretRef:
          name: extra
      image: gcr.io/etcd-development/etcd:v3.4.23
      livenessProbe:
        failureThreshold: 6
        periodSeconds: 10
        tcpSocket:
          port: 2380
        timeoutSeconds: 5
      name: etcd
      ports:
      - containerPort: 2379
        name: client
        protocol: TCP
      - containerPort: 2380
        name: peer
        protocol: TCP
      - containerPort: 2381
        name: metrics
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /health?exclude=NOSPACE
          port: 2381
          scheme: HTTP
        periodSeconds: 2
        timeoutSeconds: 5
      resources:
        limits:
          memory: 2Gi
        requests:
          cpu: 100m
          memory: 2Gi
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        readOnlyRootFilesystem: true
      startupProbe:
        failureThreshold: 900
        periodSeconds: 2
        tcpSocket:
          port: 2380
        timeoutSeconds: 5
      volumeMounts:
      - mountPath: /var/lib/etcd
        name: etcd-data
      - mountPath: /only-in-namespace/shop
        name: home
        readOnly: true
    enableServiceLinks: false
    securityContext:
      fsGroup: 65532
      fsGroupChangePolicy: OnRootMismatch
      runAsGroup: 65532
      runAsNonRoot: true
      runAsUser: 65532
      seccompProfile:
        type: RuntimeDefault
    terminationGracePeriodSeconds: 30
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          drover.dev/cluster: old
          drover.dev/component: member
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
    volumes:
    - downwardAPI:
        defaultMode: 420
      name: home
