{{- if and .Values.workloads.createNamespace (not .Values.namespaceOnly) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "agent.workloads" . | quote }}
  labels:
    {{- $level := dict "pod-security.kubernetes.io/enforce" .Values.workloads.podSecurity }}
    {{- merge $level (include "towline.labels" . | fromYaml) .Values.workloads.namespaceLabels | toYaml | nindent 4 }}
  # Deleting it would take users' Secrets and volumes along.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
{{- if include "agent.ownsPlaceholderNamespace" . }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "agent.placeholders" . | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
