"""The `demo` command, which shows the whole product on drawn samples.

`samples.py` draws the examples and the streams, and `run.py` plays them through a scratch system.
"""
