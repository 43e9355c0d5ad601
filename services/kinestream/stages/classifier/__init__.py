"""Names a spike volley, or rejects it."""
