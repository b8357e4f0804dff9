# One daemon on one GPU. Push the image where the cluster can pull it, and name it below. Then:
#   kubectl create secret generic ringd --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f docker/kubernetes.yaml
# On k3s, uncomment `runtimeClassName` first.

apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ringd
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 200Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ringd
spec:
  replicas: 1 # a simulation lives in one daemon; for more GPUs, raise the limit below
  strategy:
    type: Recreate # the old pod holds the GPU and the data directory
  selector:
    matchLabels:
      app.kubernetes.io/name: ringd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ringd
    spec:
      # runtimeClassName: nvidia # for k3s, whose default runtime gives no GPU; GKE has no such class
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15 # the daemon checkpoints and exits within 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: ringd
          image: ringd:cuda
          env:
            - {name: RINGD_BACKEND, value: cuda}
            - {name: RINGD_TOKEN_FILE, value: /run/secrets/ringd/token}
          ports:
            - {name: http, containerPort: 8470}
          livenessProbe: # passes while the supervisor starts or replaces a server, however long that takes
            httpGet: {path: /health/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: "4", memory: 32Gi}
            limits: {memory: 32Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, subPath: data, mountPath: /var/lib/ringd}
            - {name: state, subPath: cache, mountPath: /var/cache/ringd}
            - {name: token, mountPath: /run/secrets/ringd, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: ringd}
        - name: token
          secret: {secretName: ringd}
        - name: shm # for shared buffers; it counts against the memory limit
          emptyDir: {medium: Memory, sizeLimit: 8Gi}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: ringd
spec:
  selector:
    app.kubernetes.io/name: ringd
  publishNotReadyAddresses: true # so that a client gets 503 with the cause, and not a refused connection
  ports:
    - {name: http, port: 8470, targetPort: http}
