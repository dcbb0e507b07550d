{{- if and (include "agent.placeholders" .) (not .Values.placeholders.priorityClassName) }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "agent.priorityClass" . | quote }}
  labels: {{- include "towline.labels" . | nindent 4 }}
description: Towline's placeholder pods, which keep nodes warm and yield to any other pod.
# Any lower, and Cluster Autoscaler adds no nodes for them.
value: -10
preemptionPolicy: Never
{{- end }}
