"""What commands give back. It needs no NumPy, so a light client can read all of it."""
