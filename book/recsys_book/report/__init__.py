"""Tables and plots for the book."""
