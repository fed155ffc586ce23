"""Routes: from changed source rows to the mart keys that they could touch, and back."""
