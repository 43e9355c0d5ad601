"""What a process reports about its services: their status, their metrics, and the pages that show both."""
