"""The engines that compute rows."""
