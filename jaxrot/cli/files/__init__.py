"""Tables as people save them, and results as they want them back."""
