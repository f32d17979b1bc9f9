"""A module for each family of `_ops`, whose `WORKLOADS` tell the tools how to run its operations."""
