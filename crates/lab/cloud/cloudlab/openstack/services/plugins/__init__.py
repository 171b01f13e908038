"""Code that runs within the services, or imports their packages."""
