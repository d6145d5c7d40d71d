"""What every layer uses: errors, the state folder, file locks, ports and the HTTP client."""
