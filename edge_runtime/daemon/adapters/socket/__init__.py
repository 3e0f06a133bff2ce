"""How commands reach a running daemon, over a Unix socket in the state folder."""
