"""What the workspace is told."""
