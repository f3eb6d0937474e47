"""Calls to workload clusters, which cordon and drain their Nodes.

A tenant writes the kubeconfig and runs the apiserver, so we trust neither. That is why this package does not use the
Kubernetes client library: it runs exec plugins, reads files, writes keys to disk, and cannot bound a call as a whole.
"""
