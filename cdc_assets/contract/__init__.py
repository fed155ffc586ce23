"""Names and shapes that every other package agrees on. No logic over events belongs here."""
