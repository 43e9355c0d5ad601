"""One folder for each service. It holds the service's `stage.py`, and the mathematics that only it uses."""
