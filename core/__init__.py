"""What several machines must do alike."""
