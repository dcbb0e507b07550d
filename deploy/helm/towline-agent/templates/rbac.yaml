{{- $account := include "towline.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
{{ include "agent.grant" (dict "root" . "account" $account "namespace" (include "agent.workloads" .)) }}
rules:
  # Members. A patch makes a kubelet notice at once that the barrier is open.
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, patch, list, watch]}
  # Barriers.
  - {apiGroups: [""], resources: [configmaps], verbs: [create, delete, list, watch]}
  # Why a pod is stuck, and how much the namespace may hold.
  - {apiGroups: [""], resources: [events, resourcequotas, limitranges], verbs: [list, watch]}
  # The leader, and its last contact with the control plane. RBAC cannot limit a create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [towline-agent, towline-contact], verbs: [get, update]}
  {{- if .Values.shareLogs }}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  {{- end }}
{{- with include "agent.placeholders" . }}
{{ include "agent.grant" (dict "root" $ "account" $account "namespace" .) }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, list, watch]}
{{- end }}
{{- if not .Values.namespaceOnly }}
{{ include "agent.grant" (dict "root" . "account" $account) }}
rules:
  # Free room is the nodes, less everyone's pods.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
{{- end }}
