orders-member:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: f3e526026a46bcfa
    labels:
      app.kubernetes.io/component: member
      app.kubernetes.io/instance: orders
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: etcd
      drover.dev/cluster: orders
      drover.dev/component: member
      drover.dev/shard: '97'
  spec:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchLabels:
                drover.dev/cluster: orders
                drover.dev/component: member
            topologyKey: kubernetes.io/hostname
          weight: 100
    automountServiceAccountToken: false
    containers:
    - args:
      - --name=$(POD_NAME)
      - --data-dir=/var/lib/etcd/data
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://$(POD_NAME).orders-member-peer.default.svc.cluster.local:2379
      - --listen-peer-urls=https://0.0.0.0:2380
      - --initial-advertise-peer-urls=https://$(POD_NAME).orders-member-peer.default.svc.cluster.local:2380
      - --listen-metrics-urls=http://0.0.0.0:2381
      - --auto-compaction-mode=periodic
      - --auto-compaction-retention=1800s
      - --quota-backend-bytes=134217728
      - --snapshot-count=85
      - --snapshot-catchup-entries=85
      - --pre-vote=true
      - --cert-file=/etc/etcd/server/tls.crt
      - --key-file=/etc/etcd/server/tls.key
      - --trusted-ca-file=/etc/etcd/server/ca.crt
      - --client-cert-auth=true
      - --peer-cert-file=/etc/etcd/peer/tls.crt
      - --peer-key-file=/etc/etcd/peer/tls.key
      - --peer-trusted-ca-file=/etc/etcd/peer/ca.crt
      - --peer-client-cert-auth=true
      - --peer-skip-client-san-verification=true
      command:
      - /only-in-namespace/$(POD_NAMESPACE)/../../usr/local/bin/etcd
      env:
      - name: POD_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: GOMEMLIMIT
        value: '805306368'
      - name: POD_NAMESPACE
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.namespace
      envFrom:
      - configMapRef:
          name: orders-member
      image: gcr.io/etcd-development/etcd:v3.6.18
      livenessProbe:
        failureThreshold: 6
        httpGet:
          path: /livez?exclude=serializable_read
          port: 2381
          scheme: HTTP
        periodSeconds: 10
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
          path: /readyz
          port: 2381
          scheme: HTTP
        periodSeconds: 2
        timeoutSeconds: 5
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 100m
          memory: 256Mi
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        readOnlyRootFilesystem: true
      startupProbe:
        failureThreshold: 900
        httpGet:
          path: /livez?exclude=serializable_read
          port: 2381
          scheme: HTTP
        periodSeconds: 2
        timeoutSeconds: 5
      volumeMounts:
      - mountPath: /var/lib/etcd
        name: etcd-data
      - mountPath: /etc/etcd/server
        name: server-tls
        readOnly: true
      - mountPath: /etc/etcd/peer
        name: peer-tls
        readOnly: true
      - mountPath: /only-in-namespace/default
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
          drover.dev/cluster: orders
          drover.dev/component: member
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    volumes:
    - name: server-tls
      secret:
        defaultMode: 288
        secretName: orders-server-tls
    - name: peer-tls
      secret:
        defaultMode: 288
        secretName: orders-peer-tls
    - downwardAPI:
        defaultMode: 420
      name: home
