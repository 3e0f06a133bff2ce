"""The ways to get from frames to decisions. They take frames and times as arguments, and do no I/O."""
