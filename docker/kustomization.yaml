# kubectl apply -k docker. docs/operations.md says what to provide first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/replicas.yaml
  - kubernetes/proxy.yaml
configMapGenerator:
  - name: oplt-proxy
    files: [nginx.conf, proxy.sh]
images:
  - name: oplt
    newName: registry.example.org/oplt
    newTag: latest
