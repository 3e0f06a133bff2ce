"""The long-running process: frames in, decisions out, and presses learned."""
