"""What the commands share when they are given `--nodes`."""
