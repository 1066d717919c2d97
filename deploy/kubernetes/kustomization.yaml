# kubectl apply -k deploy/kubernetes. See docs/kuberay.md for what to fill in first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - rbac.yaml
  - storage.yaml
  - server.yaml
images:
  # Build it from the Dockerfile, push it to your registry, and name it here.
  - name: allotment
    newName: allotment
    newTag: 0.1.0
