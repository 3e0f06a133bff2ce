"""What the tests and the tools share: samples, real servers, processes and emulated hardware."""
