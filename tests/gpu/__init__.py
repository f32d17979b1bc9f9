"""What is particular to the GPU. The operation table covers the rest."""
