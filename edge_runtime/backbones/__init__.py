"""The networks that turn pixels into features: built-in ones and a user's own."""
