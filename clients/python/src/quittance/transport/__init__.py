"""How calls reach the server."""
