apiVersion: v1
kind: Service
metadata:
  name: {{ include "towline.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "towline.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http, appProtocol: {{ include "server.scheme" . }}}
