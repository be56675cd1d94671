"""What a computer and a gateway are made of."""
