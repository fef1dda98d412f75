# The replicas keep nothing: the log is in Redis and the store in S3. The secret `oplt` names both.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oplt
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: oplt }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: oplt }
    spec:
      # Otherwise the service `oplt` would set OPLT_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Up to 20 seconds for open requests, and then a snapshot of each model that has changed.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: oplt }
      containers:
        - name: oplt
          image: oplt
          envFrom:
            - secretRef: { name: oplt }
          env:
            - { name: OPLT_WORKERS, value: "2" }
            - { name: OPLT_MEMORY, value: 2GB }
            - { name: OPLT_MAX_MODELS, value: "10000" }
          ports:
            - { name: http, containerPort: 8000 }
          # A core for the learner and for each worker. docs/operations.md has the sum for memory.
          resources:
            requests: { cpu: "3", memory: 6Gi, ephemeral-storage: 4Gi }
            limits: { memory: 6Gi }
          # The kernels compile again on another kind of CPU than the one that built the image.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          # Long enough for the proxies to notice that this replica is leaving.
          lifecycle:
            preStop:
              exec: { command: [sleep, "35"] }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /data }
      volumes:
        - { name: scratch, emptyDir: {} }
---
# Its name has the address of each ready replica, for the proxies and for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: oplt-replicas
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: oplt }
  ports:
    - { name: http, port: 8000 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: oplt
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: oplt }
