"""`linspace` and `logspace`."""
