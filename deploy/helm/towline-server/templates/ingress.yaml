{{- if .Values.ingress.enabled }}
{{- $host := required "set ingress.host" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "towline.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Always, since every call carries a token.
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- $backend := dict "service" (dict "name" (include "towline.name" .) "port" (dict "name" "http")) | toJson }}
          # This redirects to the dashboard.
          - {path: /, pathType: Exact, backend: {{ $backend }}}
          {{- /* ingress-nginx refuses a dot in a path of the other types. */}}
          {{- range .Values.ingress.paths }}
          - {path: {{ quote . }}, pathType: {{ ternary "ImplementationSpecific" "Prefix" (contains "." .) }}, backend: {{ $backend }}}
          {{- end }}
{{- end }}
