apiVersion: v2
name: towline-server
description: Towline's control plane, which keeps one queue of work for many clusters in Postgres.
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
