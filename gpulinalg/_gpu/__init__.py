"""The GPU back end, through CuPy. It fills the arrays that it is given, and neither validates nor chooses."""
