"""Each module here exposes `scene = Scene(...)`, and is found automatically.

Scenes play in rising order. From order 10, acme employs ada and grace, and globex employs linus;
globex is deleted at order 90.
"""
