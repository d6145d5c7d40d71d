"""Files in a folder, an archive or at a URL."""
