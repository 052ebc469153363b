media-filer:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: 4e6197cd9c9d7c1b
    labels:
      app.kubernetes.io/component: filer
      app.kubernetes.io/instance: media
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: seaweedfs
      drover.dev/cluster: media
      drover.dev/component: filer
      drover.dev/shard: '54'
  spec:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchLabels:
                drover.dev/cluster: media
                drover.dev/component: filer
            topologyKey: kubernetes.io/hostname
          weight: 100
    automountServiceAccountToken: false
    containers:
    - args:
      - -v=0
      - filer
      - -ip.bind=0.0.0.0
      - -metricsPort=9327
      - -tusBasePath=
      - -ip=$(POD_NAME).media-filer-peer.default.svc.cluster.local
      - -defaultStoreDir=/data
      - -master=media-master-0.media-master-peer.default.svc.cluster.local:9333,media-master-1.media-master-peer.default.svc.cluster.local:9333,media-master-2.media-master-peer.default.svc.cluster.local:9333
      command:
      - weed
      - -logtostderr=true
      env:
      - name: WEED_JWT_SIGNING_KEY
        valueFrom:
          secretKeyRef:
            key: volume-jwt-key
            name: media-identity
      - name: POD_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      - name: WEED_JWT_FILER_SIGNING_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
            name: media-identity
      - name: WEED_JWT_FILER_SIGNING_READ_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
            name: media-identity
      image: docker.io/chrislusf/seaweedfs:4.18
      livenessProbe:
        failureThreshold: 6
        periodSeconds: 10
        tcpSocket:
          port: 8888
        timeoutSeconds: 5
      name: seaweedfs
      ports:
      - containerPort: 8888
        name: http
        protocol: TCP
      - containerPort: 18888
        name: grpc
        protocol: TCP
      - containerPort: 9327
        name: metrics
        protocol: TCP
      readinessProbe:
        exec:
          command:
          - sh
          - -c
          - command -v curl >/dev/null || exit 0; exec curl -fksS -m 9 -o /dev/null --noproxy '*' --cert "$1/tls.crt" --key "$1/tls.key" "$2"
          - sh
          - /etc/seaweedfs-tls
          - https://127.0.0.1:8888/healthz
        failureThreshold: 2
        periodSeconds: 10
        timeoutSeconds: 10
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
        failureThreshold: 1800
        periodSeconds: 1
        tcpSocket:
          port: 8888
        timeoutSeconds: 5
      volumeMounts:
      - mountPath: /data
        name: filer-data
      - mountPath: /etc/seaweedfs
        name: config
        readOnly: true
      - mountPath: /tmp
        name: tmp
      - mountPath: /etc/seaweedfs-tls
        name: server-tls
        readOnly: true
    enableServiceLinks: false
    securityContext:
      fsGroup: 1000
      fsGroupChangePolicy: OnRootMismatch
      runAsGroup: 1000
      runAsNonRoot: true
      runAsUser: 1000
      seccompProfile:
        type: RuntimeDefault
    terminationGracePeriodSeconds: 30
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          drover.dev/cluster: media
          drover.dev/component: filer
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    volumes:
    - configMap:
        name: media-master
      name: config
    - emptyDir: {}
      name: tmp
    - name: server-tls
      secret:
        defaultMode: 288
        secretName: media-server-tls
media-master:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: 609379e6e0cb38d4
    labels:
      app.kubernetes.io/component: master
      app.kubernetes.io/instance: media
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: seaweedfs
      drover.dev/cluster: media
      drover.dev/component: master
      drover.dev/shard: '54'
  spec:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchLabels:
                drover.dev/cluster: media
                drover.dev/component: master
            topologyKey: kubernetes.io/hostname
          weight: 100
    automountServiceAccountToken: false
    containers:
    - args:
      - -v=0
      - master
      - -ip.bind=0.0.0.0
      - -metricsPort=9327
      - -ip=$(POD_NAME).media-master-peer.default.svc.cluster.local
      - -mdir=/data
      - -peers=media-master-0.media-master-peer.default.svc.cluster.local:9333,media-master-1.media-master-peer.default.svc.cluster.local:9333,media-master-2.media-master-peer.default.svc.cluster.local:9333
      - -resumeState=true
      - -telemetry=false
      - -volumeSizeLimitMB=1024
      - -defaultReplication=001
      command:
      - weed
      - -logtostderr=true
      env:
      - name: WEED_JWT_SIGNING_KEY
        valueFrom:
          secretKeyRef:
            key: volume-jwt-key
            name: media-identity
      - name: POD_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      image: docker.io/chrislusf/seaweedfs:4.18
      livenessProbe:
        failureThreshold: 6
        periodSeconds: 10
        tcpSocket:
          port: 9333
        timeoutSeconds: 5
      name: seaweedfs
      ports:
      - containerPort: 9333
        name: http
        protocol: TCP
      - containerPort: 19333
        name: grpc
        protocol: TCP
      - containerPort: 9327
        name: metrics
        protocol: TCP
      readinessProbe:
        exec:
          command:
          - sh
          - -c
          - command -v curl >/dev/null || exit 0; exec curl -fksS -m 9 -o /dev/null --noproxy '*' --cert "$1/tls.crt" --key "$1/tls.key" "$2"
          - sh
          - /etc/seaweedfs-tls
          - https://127.0.0.1:9333/cluster/status
        failureThreshold: 2
        periodSeconds: 10
        timeoutSeconds: 10
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 100m
          memory: 192Mi
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        readOnlyRootFilesystem: true
      startupProbe:
        failureThreshold: 1800
        periodSeconds: 1
        tcpSocket:
          port: 9333
        timeoutSeconds: 5
      volumeMounts:
      - mountPath: /data
        name: master-data
      - mountPath: /etc/seaweedfs
        name: config
        readOnly: true
      - mountPath: /tmp
        name: tmp
      - mountPath: /etc/seaweedfs-tls
        name: server-tls
        readOnly: true
    enableServiceLinks: false
    securityContext:
      fsGroup: 1000
      fsGroupChangePolicy: OnRootMismatch
      runAsGroup: 1000
      runAsNonRoot: true
      runAsUser: 1000
      seccompProfile:
        type: RuntimeDefault
    terminationGracePeriodSeconds: 30
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          drover.dev/cluster: media
          drover.dev/component: master
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    volumes:
    - configMap:
        name: media-master
      name: config
    - emptyDir: {}
      name: tmp
    - name: server-tls
      secret:
        defaultMode: 288
        secretName: media-server-tls
media-s3:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: 177d7bc2c0657ba5
    labels:
      app.kubernetes.io/component: s3
      app.kubernetes.io/instance: media
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: seaweedfs
      drover.dev/cluster: media
      drover.dev/component: s3
      drover.dev/shard: '54'
  spec:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchLabels:
                drover.dev/cluster: media
                drover.dev/component: s3
            topologyKey: kubernetes.io/hostname
          weight: 100
    automountServiceAccountToken: false
    containers:
    - args:
      - -v=0
      - s3
      - -ip.bind=0.0.0.0
      - -metricsPort=9327
      - -filer=media-filer.default.svc:8888
      - -port.iceberg=0
      - -cert.file=/etc/seaweedfs-tls/tls.crt
      - -key.file=/etc/seaweedfs-tls/tls.key
      command:
      - weed
      - -logtostderr=true
      env:
      - name: WEED_JWT_SIGNING_KEY
        valueFrom:
          secretKeyRef:
            key: volume-jwt-key
            name: media-identity
      - name: WEED_JWT_FILER_SIGNING_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
            name: media-identity
      - name: WEED_JWT_FILER_SIGNING_READ_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
            name: media-identity
      - name: AWS_ACCESS_KEY_ID
        valueFrom:
          secretKeyRef:
            key: access-key
            name: media-identity
      - name: AWS_SECRET_ACCESS_KEY
        valueFrom:
          secretKeyRef:
            key: secret-key
            name: media-identity
      image: docker.io/chrislusf/seaweedfs:4.18
      livenessProbe:
        failureThreshold: 6
        periodSeconds: 10
        tcpSocket:
          port: 8333
        timeoutSeconds: 5
      name: seaweedfs
      ports:
      - containerPort: 8333
        name: http
        protocol: TCP
      - containerPort: 18333
        name: grpc
        protocol: TCP
      - containerPort: 9327
        name: metrics
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /healthz
          port: 8333
          scheme: HTTPS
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
        failureThreshold: 1800
        periodSeconds: 1
        tcpSocket:
          port: 8333
        timeoutSeconds: 5
      volumeMounts:
      - mountPath: /etc/seaweedfs
        name: config
        readOnly: true
      - mountPath: /tmp
        name: tmp
      - mountPath: /etc/seaweedfs-tls
        name: server-tls
        readOnly: true
    enableServiceLinks: false
    securityContext:
      fsGroup: 1000
      fsGroupChangePolicy: OnRootMismatch
      runAsGroup: 1000
      runAsNonRoot: true
      runAsUser: 1000
      seccompProfile:
        type: RuntimeDefault
    terminationGracePeriodSeconds: 30
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          drover.dev/cluster: media
          drover.dev/component: s3
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    volumes:
    - configMap:
        name: media-master
      name: config
    - emptyDir: {}
      name: tmp
    - name: server-tls
      secret:
        defaultMode: 288
        secretName: media-server-tls
media-volume:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: 4c5fcb55d8bb6495
    labels:
      app.kubernetes.io/component: volume
      app.kubernetes.io/instance: media
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: seaweedfs
      drover.dev/cluster: media
      drover.dev/component: volume
      drover.dev/shard: '54'
  spec:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchLabels:
                drover.dev/cluster: media
                drover.dev/component: volume
            topologyKey: kubernetes.io/hostname
          weight: 100
    automountServiceAccountToken: false
    containers:
    - args:
      - -v=0
      - volume
      - -ip.bind=0.0.0.0
      - -metricsPort=9327
      - -ip=$(POD_NAME).media-volume-peer.default.svc.cluster.local
      - -dir=/data
      - -max=0
      - -master=media-master-0.media-master-peer.default.svc.cluster.local:9333,media-master-1.media-master-peer.default.svc.cluster.local:9333,media-master-2.media-master-peer.default.svc.cluster.local:9333
      command:
      - weed
      - -logtostderr=true
      env:
      - name: WEED_JWT_SIGNING_KEY
        valueFrom:
          secretKeyRef:
            key: volume-jwt-key
            name: media-identity
      - name: POD_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
      image: docker.io/chrislusf/seaweedfs:4.18
      livenessProbe:
        failureThreshold: 6
        periodSeconds: 10
        tcpSocket:
          port: 8080
        timeoutSeconds: 5
      name: seaweedfs
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      - containerPort: 18080
        name: grpc
        protocol: TCP
      - containerPort: 9327
        name: metrics
        protocol: TCP
      readinessProbe:
        exec:
          command:
          - sh
          - -c
          - command -v curl >/dev/null || exit 0; exec curl -fksS -m 9 -o /dev/null --noproxy '*' --cert "$1/tls.crt" --key "$1/tls.key" "$2"
          - sh
          - /etc/seaweedfs-tls
          - https://127.0.0.1:8080/healthz
        failureThreshold: 2
        periodSeconds: 10
        timeoutSeconds: 10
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
        failureThreshold: 1800
        periodSeconds: 1
        tcpSocket:
          port: 8080
        timeoutSeconds: 5
      volumeMounts:
      - mountPath: /data
        name: volume-data
      - mountPath: /etc/seaweedfs
        name: config
        readOnly: true
      - mountPath: /tmp
        name: tmp
      - mountPath: /etc/seaweedfs-tls
        name: server-tls
        readOnly: true
    enableServiceLinks: false
    securityContext:
      fsGroup: 1000
      fsGroupChangePolicy: OnRootMismatch
      runAsGroup: 1000
      runAsNonRoot: true
      runAsUser: 1000
      seccompProfile:
        type: RuntimeDefault
    terminationGracePeriodSeconds: 60
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          drover.dev/cluster: media
          drover.dev/component: volume
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    volumes:
    - configMap:
        name: media-master
      name: config
    - emptyDir: {}
      name: tmp
    - name: server-tls
      secret:
        defaultMode: 288
        secretName: media-server-tls
