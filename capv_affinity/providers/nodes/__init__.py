"""The provider whose machines are the Nodes of the cluster that the controller runs in. It needs no Cluster API."""
