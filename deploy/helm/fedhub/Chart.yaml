apiVersion: v2
name: fedhub
description: A multi-cluster federation hub for Kubernetes that speaks the KubeFed API
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [federation, kubefed, multi-cluster]
