"""Scenarios with a planted cause and a corrected twin, and the judging of advice on them."""
