"""What Kinestream is timed beside. Those that need other libraries run in an environment of their own."""
