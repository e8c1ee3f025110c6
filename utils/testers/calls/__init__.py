"""The programs of fuzz_calls.py."""
