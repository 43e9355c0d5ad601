"""HTTP, WebSocket and the console, in front of a broker of either kind."""
