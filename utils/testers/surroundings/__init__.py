"""The programs of fuzz_surroundings.py."""
