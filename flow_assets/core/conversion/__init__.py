"""Converts values between types, and counts those that are lost."""
