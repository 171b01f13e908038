"""Real OpenStack services from Debian's packages, and a project of its own for each test."""
