"""The state folder: a journal of examples, which is the truth, and a checkpoint for a fast start."""
