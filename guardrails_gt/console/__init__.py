"""The web app for the people who own the answers. It is not public API: use the command."""
