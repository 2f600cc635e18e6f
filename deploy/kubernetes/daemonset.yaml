apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmascope
  labels: {app.kubernetes.io/name: rdmascope}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rdmascope}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rdmascope}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "17471"
    spec:
      # RDMA devices and their netdevs are in the host's network namespace.
      hostNetwork: true
      # The kernel lists only the objects of processes that the asker can see.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: rdmascope
          # Build it from the Containerfile, and put your registry's name here.
          image: localhost/rdmascope:latest
          imagePullPolicy: IfNotPresent
          args: [serve, "--listen=[$(HOST_IP)]:17471"]
          env:
            - name: HOST_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
          ports:
            - {name: metrics, containerPort: 17471}
          # With --web-config, make this a tcpSocket probe.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # Kubernetes gives capabilities only to root. These show which processes hold a device.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add: [DAC_READ_SEARCH, SYS_PTRACE]
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: sys, mountPath: /sys, readOnly: true}
            - {name: nodes, mountPath: /dev/infiniband, readOnly: true}
      volumes:
        - name: sys
          hostPath: {path: /sys}
        - name: nodes
          hostPath: {path: /dev/infiniband, type: DirectoryOrCreate}
