"""Images: uploading one, and moving the fleet to it in stages."""
