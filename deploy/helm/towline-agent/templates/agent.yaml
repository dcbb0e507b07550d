{{- $name := include "towline.name" . -}}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
spec:
  {{- if eq .Values.kind "Deployment" }}
  replicas: {{ .Values.replicas }}
  {{- else }}
  # One at a time would take hours on a large cluster, and any standby can lead.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  {{- end }}
  selector:
    matchLabels: {{- include "towline.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "towline.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "towline.pod" . | nindent 6 }}
      {{- if eq .Values.kind "Deployment" }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "towline.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: agent
          {{- include "towline.container" . | nindent 10 }}
          args: [agent]
          # Flags are given as variables so that `towline doctor`, run in the pod, checks the same set-up.
          env:
            - name: TOWLINE_SERVER
              value: {{ required "set server.url to the control plane's address" .Values.server.url | quote }}
            - name: TOWLINE_TOKEN
              valueFrom:
                secretKeyRef: {{ toJson .Values.tokenSecret }}
            - name: TOWLINE_NAMESPACE
              value: {{ include "agent.workloads" . | quote }}
            - name: TOWLINE_SHARE_LOGS
              value: {{ quote .Values.shareLogs }}
            {{- with include "agent.placeholders" . }}
            - name: TOWLINE_PLACEHOLDER_NAMESPACE
              value: {{ quote . }}
            - name: TOWLINE_PLACEHOLDER_PRIORITY_CLASS
              value: {{ include "agent.priorityClass" $ | quote }}
            - name: TOWLINE_PLACEHOLDER_IMAGE
              value: {{ quote $.Values.placeholders.image }}
            {{- end }}
            {{- if .Values.server.caConfigMap.name }}
            - name: TOWLINE_CA_FILE
              value: /etc/towline/ca/{{ .Values.server.caConfigMap.key }}
            {{- end }}
            {{- include "towline.settings" . | indent 12 }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
      {{- with .Values.server.caConfigMap.name }}
          volumeMounts:
            - {name: ca, mountPath: /etc/towline/ca, readOnly: true}
      volumes:
        - name: ca
          configMap: {name: {{ quote . }}}
      {{- end }}
