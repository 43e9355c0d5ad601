"""What a process reports about its services.

`status.py` defines health and readiness, `metrics.py` lists every Prometheus metric, and `status_pages.py` serves both
over HTTP.
"""
