{{/* Whoever can create a pod in a namespace can read its Secrets, so none may share the token's. */}}
{{- define "agent.workloads" -}}
{{- $name := default (printf "%s-workloads" .Release.Namespace) .Values.workloads.namespace -}}
{{- if eq $name .Release.Namespace }}{{ fail "workloads.namespace must not be the release's namespace, or any workload could read the agent's token" }}{{ end -}}
{{- if gt (len $name) 63 }}{{ fail "the release's namespace is too long to name another after: set workloads.namespace" }}{{ end -}}
{{- $name -}}
{{- end }}

{{/* Cluster-wide names follow the workloads' namespace, which no two agents share. */}}
{{- define "agent.stem" -}}
{{- include "agent.workloads" . | trimSuffix "-workloads" -}}
{{- end }}

{{/* The placeholders' namespace, or nothing if there are none. */}}
{{- define "agent.placeholders" -}}
{{- $p := .Values.placeholders -}}
{{- if and $p.enabled (or (not .Values.namespaceOnly) $p.namespace $p.priorityClassName) -}}
{{- if and .Values.namespaceOnly (not (and $p.namespace $p.priorityClassName)) }}{{ fail "with namespaceOnly, set both placeholders.namespace and placeholders.priorityClassName, or neither" }}{{ end -}}
{{- $name := default (printf "%s-placeholders" (include "agent.stem" .)) $p.namespace -}}
{{- if eq $name .Release.Namespace }}{{ fail "placeholders.namespace must not be the release's namespace: the right to create pods there is the right to read its Secrets" }}{{ end -}}
{{- if eq $name (include "agent.workloads" .) }}{{ fail "placeholders.namespace must not be workloads.namespace, or placeholders would use up the workloads' quota" }}{{ end -}}
{{- if gt (len $name) 63 }}{{ fail "the workloads' namespace is too long to name another after: set placeholders.namespace" }}{{ end -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "agent.ownsPlaceholderNamespace" -}}
{{- if and (include "agent.placeholders" .) .Values.placeholders.createNamespace (not .Values.namespaceOnly) }}true{{ end -}}
{{- end }}

{{- define "agent.priorityClass" -}}
{{- default (printf "%s-placeholder" (include "agent.stem" .)) .Values.placeholders.priorityClassName -}}
{{- end }}

{{/* A role and its binding, up to the role's rules. With no namespace, they are cluster-wide. */}}
{{- define "agent.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" (printf "%s:%s" .root.Release.Namespace .account) "labels" (include "towline.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .root.Release.Namespace }}, name: {{ quote .account }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
{{- end }}
