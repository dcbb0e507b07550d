apiVersion: v2
name: towline-agent
description: Towline's agent, which pulls groups of pods from a control plane and runs them in this cluster.
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
