# Whoever can create a RayJob in a namespace can mount its secrets, so jobs live apart from the server's.
apiVersion: v1
kind: Namespace
metadata:
  name: allotment
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: allotment-jobs
  labels:
    pod-security.kubernetes.io/enforce: baseline
