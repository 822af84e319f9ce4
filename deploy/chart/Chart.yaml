apiVersion: v2
name: zipper
description: Zipper, a gRPC service for SCD type 2 tables (slowly changing dimensions)
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
