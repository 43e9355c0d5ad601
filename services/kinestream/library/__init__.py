"""What was taught, and where it is kept."""
