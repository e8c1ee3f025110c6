"""The programs that fuzz_loops.py writes."""
