"""Builds that consume messages from a subscription."""
