"""Pulsar topics: subscriptions, messages as rows, sending, and dead letters."""
