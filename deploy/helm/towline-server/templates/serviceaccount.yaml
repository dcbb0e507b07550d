# The control plane never calls Kubernetes, so this has no rights and no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "towline.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
automountServiceAccountToken: false
