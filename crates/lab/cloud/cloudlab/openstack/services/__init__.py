"""Installs and runs the services themselves."""
