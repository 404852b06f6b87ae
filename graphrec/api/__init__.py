"""The Python API, which the command line and the service are built on."""
