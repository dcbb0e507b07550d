{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "towline.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "towline.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "towline.selector" . | nindent 6 }}
  endpoints:
    - port: http
      # Keeps Towline's "cluster" label where scrapes add one of their own.
      honorLabels: true
      scheme: {{ include "server.scheme" . }}
      {{- if .Values.tls.secretName }}
      tlsConfig:
        serverName: {{ include "server.hostname" . | quote }}
        {{- with .Values.tls.caKey }}
        ca:
          secret: {name: {{ quote $.Values.tls.secretName }}, key: {{ quote . }}}
        {{- end }}
      {{- end }}
{{- end }}
{{- with .Values.prometheusRule.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "towline.name" $ }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- merge (include "towline.labels" $ | fromYaml) $.Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups: {{- required "prometheusRule.rules must be the text of a rule file: use --set-file" (fromYaml .).groups | toYaml | nindent 4 }}
{{- end }}
