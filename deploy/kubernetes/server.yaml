apiVersion: apps/v1
kind: Deployment
metadata:
  name: allotment
  namespace: allotment
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: allotment}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allotment}
    spec:
      serviceAccountName: allotment
      enableServiceLinks: false
      securityContext:
        # The user of Ray's own images, so that the server can measure and clean what jobs write.
        runAsUser: 1000
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: allotment
          args: [allot, serve, --host, 0.0.0.0, --port, "8080"]
          env:
            - {name: ALLOT_BACKEND, value: kuberay}
            - {name: ALLOT_RUN_ROOT, value: /runs}
            - {name: ALLOT_DATA_DIR, value: /data}
          envFrom:
            # ALLOT_DATABASE_URL, ALLOT_PUBLIC_URL, and any other setting.
            - secretRef: {name: allotment}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: runs, mountPath: /runs}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: runs, persistentVolumeClaim: {claimName: allotment-runs}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: allotment
  namespace: allotment
spec:
  selector: {app.kubernetes.io/name: allotment}
  ports:
    - {name: http, port: 80, targetPort: http}
