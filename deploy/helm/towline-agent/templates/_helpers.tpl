{{/* Short enough to take a suffix and still be a label's value. */}}
{{- define "towline.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains "towline" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 50 }}{{ $name = printf "%s-%s" (trunc 41 $name) (sha256sum $name | trunc 8) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "towline.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "towline.labels" -}}
{{ include "towline.selector" . }}
app.kubernetes.io/part-of: towline
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A hook's pod must not match the selector of the pods that serve. */}}
{{- define "towline.hookLabels" -}}
{{- $labels := dict "app.kubernetes.io/name" "towline-hook" "app.kubernetes.io/instance" .Release.Name }}
{{- toYaml (merge $labels .Values.podLabels) }}
{{- end }}

{{- define "towline.pod" -}}
{{- /* A Service called towline-anything would set variables that towline reads as flags. */ -}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
nodeSelector: {{ toJson .Values.nodeSelector }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .Values.affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "towline.container" -}}
image: {{ printf "%s:%s" (required "set image.repository to where `make push` put the image" .Values.image.repository) (required "set image.tag to the image's version" .Values.image.tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* toJson keeps a large number out of exponent form. */}}
{{- define "towline.settings" -}}
{{- range $name, $value := .Values.settings }}
- name: TOWLINE_{{ snakecase $name | upper }}
  value: {{ toJson $value | trimAll "\"" | quote }}
{{- end }}
{{- end }}
