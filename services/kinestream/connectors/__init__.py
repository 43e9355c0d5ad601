"""Programs that connect a system to topics or servers that a user already has. So far there is one, `bridge/`."""
