{{- if .Values.clusters }}
{{- $ca := and .Values.tls.secretName .Values.tls.caKey }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "towline.name" . }}-register
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  activeDeadlineSeconds: 280
  # One that failed stays a while, for its log.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "towline.hookLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "towline.name" . }}
      restartPolicy: Never
      {{- include "towline.pod" . | nindent 6 }}
      containers:
        - name: register
          {{- include "towline.container" . | nindent 10 }}
          args:
            - hook
            - register
            - --server={{ include "server.url" . }}
            - --token-dir=/etc/towline/tokens
            {{- if $ca }}
            - --ca-file=/etc/towline/ca/ca.crt
            {{- end }}
            {{- range .Values.clusters }}
            - {{ omit . "tokenSecret" | toJson | quote }}
            {{- end }}
          env:
            - name: TOWLINE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {{ toJson .Values.adminTokenSecret }}
          volumeMounts:
            - {name: tokens, mountPath: /etc/towline/tokens, readOnly: true}
            {{- if $ca }}
            - {name: ca, mountPath: /etc/towline/ca, readOnly: true}
            {{- end }}
      volumes:
        - name: tokens
          projected:
            sources:
              {{- range .Values.clusters }}
              - secret:
                  name: {{ quote .tokenSecret.name }}
                  items: [{key: {{ default "token" .tokenSecret.key | quote }}, path: {{ quote .name }}}]
              {{- end }}
        {{- if $ca }}
        - name: ca
          secret:
            secretName: {{ quote .Values.tls.secretName }}
            items: [{key: {{ quote $ca }}, path: ca.crt}]
        {{- end }}
{{- end }}
