# Three nodes on three machines. It needs the Secret "busq" and an image that the cluster can pull: see README.md.
apiVersion: v1
kind: Service
metadata:
  name: busq-nodes
spec:
  clusterIP: None
  # No node is ready until all have found each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: busq}
  ports:
    - {name: http, port: 7420}
    - {name: peer, port: 7421}
---
apiVersion: v1
kind: Service
metadata:
  name: busq
spec:
  # Sends keep their order only through one node.
  sessionAffinity: ClientIP
  selector: {app.kubernetes.io/name: busq}
  ports:
    - {name: http, port: 7420}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: busq
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: busq}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: busq
spec:
  serviceName: busq-nodes
  # Changing this changes no membership: see docs/operations.md.
  replicas: 3
  # The first pod would otherwise wait for ever for the others.
  podManagementPolicy: Parallel
  # With Parallel, a rolling update deletes a healthy pod while another is down (kubernetes/kubernetes#96218).
  # Pods are evicted instead, which the disruption budget holds to one at a time: see README.md.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app.kubernetes.io/name: busq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: busq}
    spec:
      automountServiceAccountToken: false
      # The links would be variables that start with BUSQ_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        runAsGroup: 7420
        fsGroup: 7420
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: busq}
      containers:
        - name: busq
          image: busq:local
          env:
            - name: BUSQ_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: BUSQ_ADVERTISE_URL
              value: http://$(BUSQ_ID).busq-nodes:7420
            - name: BUSQ_PEERS
              value: busq-0=busq-0.busq-nodes:7421,busq-1=busq-1.busq-nodes:7421,busq-2=busq-2.busq-nodes:7421
            - name: BUSQ_ADMIN_TOKEN_FILE
              value: /secrets/admin-token
            - name: BUSQ_CLUSTER_SECRET_FILE
              value: /secrets/cluster-secret
            - name: BUSQ_LOG_FORMAT
              value: json
          ports:
            - {name: http, containerPort: 7420}
            - {name: peer, containerPort: 7421}
          # The node serves on while the Service stops sending to it.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Not /readyz, or a lost majority would restart the survivors.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: busq}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
