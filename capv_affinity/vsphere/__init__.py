"""The only home of pyVmomi. What leaves this package is plain values and the errors of `errors`."""
