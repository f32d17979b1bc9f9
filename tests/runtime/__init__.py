"""Threads, forks, signals, instruction sets and tuning."""
