"""What the process serves: admission, health and metrics. It shares no state with the controller."""
