{{- define "server.scheme" -}}
{{- if .Values.tls.secretName }}https{{ else }}http{{ end -}}
{{- end }}

{{- define "server.hostname" -}}
{{- default (printf "%s.%s.svc" (include "towline.name" .) .Release.Namespace) .Values.tls.hostname -}}
{{- end }}

{{- define "server.url" -}}
{{ include "server.scheme" . }}://{{ include "server.hostname" . }}:{{ .Values.service.port }}
{{- end }}
