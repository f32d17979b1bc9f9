"""QR factorisation."""
