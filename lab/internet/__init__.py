"""The lab's internet: its names, its certificate authority and its web sites."""
