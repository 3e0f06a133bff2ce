"""What the tests and the tools share: samples, measurements, real servers, processes and emulated hardware."""
