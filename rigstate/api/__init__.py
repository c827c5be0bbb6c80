"""The implementation of the public Python API, which `rigstate/__init__.py` exports."""
