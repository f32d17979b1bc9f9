# Built for each instruction set.
