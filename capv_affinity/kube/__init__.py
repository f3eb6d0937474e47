"""The only home of the `kubernetes` package, which supplies configuration, credentials and transport."""
