apiVersion: v2
name: capv-affinity
description: Decides where Cluster API's vSphere machines run, before they first boot
type: application
version: 0.1.0
appVersion: 0.1.0
# The webhook's matchConditions, and the sleep before a Pod stops.
kubeVersion: ">=1.30.0-0"
keywords: [cluster-api, vsphere, affinity, scheduling]
