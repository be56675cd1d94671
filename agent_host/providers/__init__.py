"""The tools that carry files between the employee and the controller's providers."""
