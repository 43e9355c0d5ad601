"""Checks the deployment files on a machine with no container engine: `make check-deploy`."""
