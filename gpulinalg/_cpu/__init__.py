"""The CPU back end. It fills the arrays that it is given, and neither validates nor chooses."""
