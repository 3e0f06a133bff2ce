"""Published results, each reproduced by one command."""
