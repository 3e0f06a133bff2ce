"""The close look: least squares on each class's patches, which finds what differs in one small place."""
