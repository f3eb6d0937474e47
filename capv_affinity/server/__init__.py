"""What the process serves: admission and health. It shares no state with the controller."""
