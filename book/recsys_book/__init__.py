"""What only the book and the command line need. It builds on `recsys_core`."""
