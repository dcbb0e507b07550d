{{- /*
Runs once the agent and its rights are gone, so that nothing makes new pods meanwhile. It therefore
brings rights of its own. Placeholders in the chart's own namespace go with that namespace.
*/}}
{{- if .Values.cleanUp }}
{{- $name := printf "%s-clean-up" (include "towline.name" .) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $placeholders := ternary (include "agent.placeholders" .) "" (empty (include "agent.ownsPlaceholderNamespace" .)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
{{ include "agent.grant" (dict "root" . "account" $name "annotations" $hook "namespace" (include "agent.workloads" .)) }}
rules:
  - {apiGroups: [""], resources: [pods, configmaps], verbs: [deletecollection]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [towline-agent, towline-contact], verbs: [delete]}
{{- with $placeholders }}
{{ include "agent.grant" (dict "root" $ "account" $name "annotations" $hook "namespace" .) }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [deletecollection]}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  # Within Helm's own five minutes, so that a Job that cannot start is removed too.
  activeDeadlineSeconds: 180
  template:
    metadata:
      labels: {{- include "towline.hookLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "towline.pod" . | nindent 6 }}
      containers:
        - name: clean-up
          {{- include "towline.container" . | nindent 10 }}
          args:
            - hook
            - clean-up
            - --namespace={{ include "agent.workloads" . }}
            {{- with $placeholders }}
            - --placeholder-namespace={{ . }}
            {{- end }}
{{- end }}
