"""Real kernel, firmware and Arm code with no hardware. Each needs root on x86-64 Debian 12."""
