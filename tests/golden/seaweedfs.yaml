media-filer:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: f5246fac4d748628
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
      - sh
      - -c
      - "begin_trial() {\n  rm -f /tmp/trial.sock\n  \"$$@\" -ip=127.0.0.1 -ip.bind=127.0.0.1 -port=8887 -metricsPort=0 -master=\"$$DROVER_MASTER\" -filerGroup=\"trial-$$POD_NAME\" -localSocket=/tmp/trial.sock\
        \ &\n  trial=$$!\n  until [ -S /tmp/trial.sock ]; do kill -0 $$trial 2>/dev/null || return; sleep 0.1; done\n}\nend_trial() { kill -9 $$trial; wait $$trial; } 2>/dev/null\nask() {\n  printf '%s\\\
        n' \"$$@\" | weed -logtostderr=true shell -master=\"$$DROVER_MASTER\" -filer=127.0.0.1:8887 2>&1\n}\nread_mark() { ask \"$$@\" \"fs.cat /etc/drover/$$DROVER_STORE_MARK\"; }\nwrite_mark() {\n  printf\
        \ '\\0\\0\\0\\64\\n\\13/etc/drover\\22\\45\\n\\26%s\\42\\3\\30\\244\\3\\112\\6MARKED' \"$$DROVER_STORE_MARK\" >/tmp/mark\n  read_mark 'fs.meta.load /tmp/mark'\n}\ntrap 'exit 143' TERM\n[ ! -d /data/filerldb2/00\
        \ ] || { mv /data/filerldb2 /data/filerldb2.moved && : >/data/filerldb2; }\nuntil\n  said=\n  if begin_trial \"$$@\"; then\n    if [ \"$$DROVER_STORE_IS_NEW\" = true ]; then said=$$(write_mark;\
        \ read_mark); else said=$$(read_mark); fi\n  fi\n  end_trial\n  case $$DROVER_STORE_IS_NEW:$$said in\n  *MARKED*) true ;;\n  false:*'no entry is found'*)\n    echo \"The store lacks /etc/drover/$$DROVER_STORE_MARK:\
        \ it is empty, or another's.\" >&2\n    exit 66 ;;\n  *) echo \"The store cannot be read yet. $$said\" >&2; false ;;\n  esac\ndo sleep 2; done\necho $$$$ >/tmp/filer.pid\nexec \"$$@\"\n"
      - sh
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
      - name: WEED_JWT_SIGNING_READ_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
            name: media-identity
      - name: WEED_LEVELDB_ENABLED
        value: 'false'
      - name: WEED_LEVELDB2_ENABLED
        value: 'false'
      - name: WEED_LEVELDB3_ENABLED
        value: 'false'
      - name: WEED_ROCKSDB_ENABLED
        value: 'false'
      - name: WEED_SQLITE_ENABLED
        value: 'false'
      - name: ETCD_URI
        valueFrom:
          secretKeyRef:
            key: uri
            name: media-names-client
      - name: WEED_ETCD_ENABLED
        value: 'true'
      - name: WEED_ETCD_SERVERS
        value: $(ETCD_URI)
      - name: WEED_ETCD_KEY_PREFIX
        value: 'c2e152847865e786.0:'
      - name: WEED_ETCD_TLS_CA_FILE
        value: /etc/seaweedfs-etcd/ca.crt
      - name: WEED_ETCD_TLS_CLIENT_CRT_FILE
        value: /etc/seaweedfs-etcd/tls.crt
      - name: WEED_ETCD_TLS_CLIENT_KEY_FILE
        value: /etc/seaweedfs-etcd/tls.key
      - name: DROVER_MASTER
        value: media-master.default.svc:9333
      - name: DROVER_STORE_MARK
        valueFrom:
          configMapKeyRef:
            key: DROVER_STORE_MARK
            name: media-filer
      - name: DROVER_STORE_IS_NEW
        valueFrom:
          configMapKeyRef:
            key: DROVER_STORE_IS_NEW
            name: media-filer
      image: docker.io/chrislusf/seaweedfs:4.18
      livenessProbe:
        exec:
          command:
          - sh
          - -c
          - 'case $(weed -logtostderr=true -v=3 filer.cat "http://127.0.0.1:8888/etc/drover/$DROVER_STORE_MARK" 2>&1) in

            *MARKED*) exit 0 ;;

            *'' read /etc/drover''*) ;;

            *) kill "$(cat /tmp/filer.pid)" ;;

            esac

            exit 1

            '
        failureThreshold: 3
        periodSeconds: 10
        timeoutSeconds: 10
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
      - mountPath: /etc/seaweedfs-etcd
        name: etcd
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
    - name: etcd
      secret:
        defaultMode: 288
        secretName: media-names-client
media-master:
  metadata:
    annotations:
      drover.dev/revision: '2'
      drover.dev/template: 43a01e100d231832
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
      - sh
      - -c
      - has_data() { for file in /data/m9333/log /data/m9333/snapshot/*; do [ -s "$file" ] && return 0; done; return 1; }; if ! has_data; then trap 'exit 0' TERM; echo yes >/tmp/awaits-admission || exit;
        echo 'This master has no data, and waits for Drover to admit it.'; while [ -s /tmp/awaits-admission ]; do sleep 0.2; done; fi; exec "$@"
      - sh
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
      - name: WEED_JWT_SIGNING_READ_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
            name: media-identity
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
        items:
        - key: master.toml
          path: master.toml
        - key: master-security.toml
          path: security.toml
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
      drover.dev/template: ce4d368d1e8c86ee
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
      - -iam=false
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
      - name: WEED_JWT_SIGNING_READ_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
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
      drover.dev/template: b5c0f1c5254e52f4
    labels:
      app.kubernetes.io/component: volume
      app.kubernetes.io/instance: media
      app.kubernetes.io/managed-by: drover
      app.kubernetes.io/name: seaweedfs
      drover.dev/cluster: media
      drover.dev/component: volume
      drover.dev/role: volume
      drover.dev/shard: '54'
  spec:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchLabels:
                drover.dev/cluster: media
                drover.dev/role: volume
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
      - name: WEED_JWT_SIGNING_READ_KEY
        valueFrom:
          secretKeyRef:
            key: filer-jwt-key
            name: media-identity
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
        failureThreshold: 3
        httpGet:
          path: /healthz
          port: 8080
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
