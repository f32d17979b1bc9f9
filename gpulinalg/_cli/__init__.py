"""The commands of ``python -m gpulinalg``. Importing gpulinalg loads none of this."""
