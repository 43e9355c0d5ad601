"""Programs that connect a system to topics or servers that a user already has."""
