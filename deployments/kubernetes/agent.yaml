# One agent on each node sends the pods' logs to Kafka. Its positions are in Kafka too.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sluice-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: agent}
  updateStrategy:
    # No surge: two agents with one id would fence each other.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/component: agent}
    spec:
      terminationGracePeriodSeconds: 45 # longer than SLUICE_SHUTDOWN_TIMEOUT
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        supplementalGroups: [0] # containerd lets root's group read the logs
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sluice
          image: sluice-agent
          envFrom:
            - configMapRef: {name: sluice-kafka}
            - configMapRef: {name: sluice-agent}
            - secretRef: {name: sluice, optional: true}
          env:
            - name: SLUICE_AGENT_ID
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: SLUICE_MEMORY_LIMIT, value: 128MiB}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          ports:
            - {name: admin, containerPort: 9480}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
      volumes:
        - name: logs
          hostPath: {path: /var/log/pods, type: Directory}
