# The compose stack's proxy. Each copy hashes alike, so any number of them agree.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oplt-proxy
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: oplt-proxy }
  template:
    metadata:
      labels: { app.kubernetes.io/name: oplt-proxy }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: nginx
          image: nginx:stable
          command: [sh, /etc/oplt/proxy.sh, oplt-replicas]
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          # It listens only once a replica is ready, so it has no liveness probe.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/oplt }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: oplt-proxy } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: oplt
spec:
  selector: { app.kubernetes.io/name: oplt-proxy }
  ports:
    - { name: http, port: 8000 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: oplt-proxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: oplt-proxy }
