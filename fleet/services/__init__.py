"""What the controller does for employees and the workspace with the providers' keys."""
