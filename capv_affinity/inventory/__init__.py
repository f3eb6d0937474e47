"""One vCenter at one moment, as immutable values."""
