"""Times derivative code against its original: `python -m benchmark --help`."""
