{{- $scheme := include "server.scheme" . | upper -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "towline.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "towline.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "towline.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "towline.name" . }}
      {{- include "towline.pod" . | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - maxSkew: 1
          topologyKey: {{ . }}
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "towline.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: server
          {{- include "towline.container" . | nindent 10 }}
          args: [server]
          # Flags are given as variables so that `towline doctor`, run in the pod, checks the same set-up.
          env:
            - name: TOWLINE_DATABASE_URL
              valueFrom:
                secretKeyRef: {{ toJson .Values.databaseURLSecret }}
            - name: TOWLINE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {{ toJson .Values.adminTokenSecret }}
            {{- if .Values.tls.secretName }}
            - {name: TOWLINE_TLS_CERT, value: /etc/towline/tls/tls.crt}
            - {name: TOWLINE_TLS_KEY, value: /etc/towline/tls/tls.key}
            {{- end }}
            {{- include "towline.settings" . | indent 12 }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # Ten minutes, for migrations.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          # Serves on until proxies have dropped the pod.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- $mounts := .Values.volumeMounts }}
          {{- $volumes := .Values.volumes }}
          {{- with .Values.tls.secretName }}
          {{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/towline/tls" "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" .)) }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{ toJson . }}
      {{- end }}
