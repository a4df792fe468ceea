"""Following the camera and the objects through a shot."""
