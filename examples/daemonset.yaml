# An example that has NOT been run on a cluster. See docs/containers.md.
#
# Runs `platio collect monitor` on every node, and saves each stall of a second or more under
# /var/lib/platio/incidents there. No image is published: put the self-contained binary of
# docs/install.md into one of your own, as /usr/bin/platio.
apiVersion: v1
kind: Namespace
metadata:
  name: platio
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: platio
  namespace: platio
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: platio
  template:
    metadata:
      labels:
        app.kubernetes.io/name: platio
    spec:
      # The node's processes, and through them the runtime's files and other containers' programs.
      hostPID: true
      # Results then bear the node's name, not the pod's. platio listens on no port.
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: platio
          image: registry.example.com/platio:latest
          command: [/usr/bin/platio]
          args:
            - collect
            - monitor
            - --result-dir=/var/lib/platio/live
            - --save-on-slow=1s
            - --save-dir=/var/lib/platio/incidents
          securityContext:
            # The default AppArmor and SELinux profiles keep a container out of the node's processes.
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
            limits:
              memory: 1Gi
          env:
            - name: XDG_CACHE_HOME
              value: /var/lib/platio/cache
          volumeMounts:
            - name: state
              mountPath: /var/lib/platio
      volumes:
        - name: state
          hostPath:
            path: /var/lib/platio
            type: DirectoryOrCreate
