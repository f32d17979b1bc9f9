"""The shape-check layer: all validation, on `Spec`s alone. Sizes may be symbolic."""
