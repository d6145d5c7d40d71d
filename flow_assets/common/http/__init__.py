"""The one HTTP client: logins, retries, redirects, limits, and masking of credentials."""
