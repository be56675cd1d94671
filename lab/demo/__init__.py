"""`fleet demo`: a tour that runs real commands in a lab and prints what they did."""
