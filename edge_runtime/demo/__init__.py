"""The whole product on a drawn conveyor: only the camera and the board are simulated."""
