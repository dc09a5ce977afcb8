"""Learns from a team's labels. It serves the command line and the console, and is not public."""
