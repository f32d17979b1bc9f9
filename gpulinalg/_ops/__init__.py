"""One package for each family of operations. A family may use the frame, and the families before it."""
