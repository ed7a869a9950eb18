apiVersion: apps/v1
kind: Deployment
metadata:
  name: embeddings
spec:
  replicas: 3
  selector:
    matchLabels:
      app: embeddings
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: embeddings
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '8080'
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      containers:
        - name: embeddings
          image: embedding-service:1
          ports:
            - name: http
              containerPort: 8080
          # The number of compute threads is the CPU limit, rounded down.
          resources:
            requests: { cpu: '2', memory: 512Mi }
            limits: { cpu: '2', memory: 512Mi }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          lifecycle:
            # Requests keep arriving until every node has learned that the pod is going.
            preStop:
              exec:
                command: ['sleep', '5']
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: embeddings
spec:
  selector:
    app: embeddings
  ports:
    - name: http
      port: 80
      targetPort: http
