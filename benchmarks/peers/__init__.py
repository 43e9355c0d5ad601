"""What Kinestream is timed beside. These run in an environment of their own, which has Kinestream too."""
