# The run root: one shared file system, claimed once in each namespace. NFS is an example; put your own server and
# path in both volumes. The exported folder must belong to the server's user.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: allotment-runs-server
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 1Ti}
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: allotment, name: allotment-runs}
  nfs: {server: nfs.example.com, path: /allotment/runs}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: allotment-runs-jobs
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 1Ti}
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: allotment-jobs, name: allotment-runs}
  nfs: {server: nfs.example.com, path: /allotment/runs}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: allotment-runs
  namespace: allotment
spec:
  accessModes: [ReadWriteMany]
  storageClassName: ""
  volumeName: allotment-runs-server
  resources: {requests: {storage: 1Ti}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: allotment-runs
  namespace: allotment-jobs
spec:
  accessModes: [ReadWriteMany]
  storageClassName: ""
  volumeName: allotment-runs-jobs
  resources: {requests: {storage: 1Ti}}
