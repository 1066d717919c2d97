# On top of ../kubernetes: each job's pods run as its submitter. The server runs as root, to give people their
# run directories, so the shared folder must belong to root and be exported with no_root_squash.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: allotment
        labels: {pod-security.kubernetes.io/enforce: baseline}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: allotment, namespace: allotment}
      spec:
        template:
          spec:
            securityContext: {runAsUser: 0, runAsNonRoot: false}
            containers:
              - name: server
                env: [{name: ALLOT_RUN_AS, value: submitter}]
                securityContext:
                  capabilities: {add: [CHOWN, DAC_OVERRIDE, FOWNER]}
